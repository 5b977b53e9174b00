# @package _global_
launcher: slurm
