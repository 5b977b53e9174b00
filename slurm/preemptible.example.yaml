# @package _global_
# A second way to use a cluster. Copy this to ~/.config/sweeper/cluster/preemptible.yaml and add
# cluster=preemptible. A job that is killed without notice loses the training since its last save:
# about three minutes and the step in progress. An evaluation loses only unfinished completions.
# A setting that site.yaml has too, such as slurm.partition, is taken from site.yaml.
launcher: slurm

slurm:
  partition: scavenger
  qos: low
  minutes: 240

run:
  checkpoint_minutes: 3
