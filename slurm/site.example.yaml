# @package _global_
# Copy this to ~/.config/sweeper/site.yaml on a cluster. The bare sweep command then submits the
# paper's profile to SLURM. Anything typed on the command line still wins.
defaults:
  - override /profile: paper
  - override /cluster: slurm

root: /scratch/${oc.env:USER}/runs

slurm:
  partition: gpu
  account: my-lab
  gpus: h100:1
  minutes: 720
  throttle: 8
  report_partition: cpu
  setup:
    - module load cuda
    - export HF_HOME=/scratch/$USER/huggingface
