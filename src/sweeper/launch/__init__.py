"""Starting runs, on this machine or through SLURM."""
