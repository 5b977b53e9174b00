"""Sweeps of GRPO length rewards."""
