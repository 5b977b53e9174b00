"""Hydra configuration, installed as the package `sweeper.conf`."""
