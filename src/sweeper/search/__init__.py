"""Searching over settings with Optuna. Each trial is a few ordinary runs."""
