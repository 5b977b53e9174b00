# @package _global_
# A second way to use a cluster. Copy this to ~/.config/sweeper/cluster/preemptible.yaml and add
# cluster=preemptible. A job that is killed without notice loses at most three minutes.
launcher: slurm

slurm:
  partition: scavenger
  qos: low
  minutes: 240

run:
  checkpoint_minutes: 3
