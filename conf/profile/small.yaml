# @package _global_
# A real model on real maths, within reach of a CPU. It writes no think block.
defaults:
  - override /benchmark: [math500]

model:
  name: HuggingFaceTB/SmolLM2-135M-Instruct
  dtype: float32

train:
  steps: 120
  prompts: 2
  group_size: 8
  max_tokens: 256
  learning_rate: 5.0e-5
  lora:
    dropout: 0.0
  micro_batch: 8
  activation_checkpointing: false

step_scale: 0.1

eval:
  every: 20

probe:
  problems: 100

run:
  device: auto

slurm:
  cpus: 4
  memory_gb: 16
