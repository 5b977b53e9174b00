"""Weights & Biases: the mirror of each run folder, its upload and the dashboard."""
