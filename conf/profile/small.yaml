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

step_scale: ${shrunk:0.1,${train.steps},120}

eval:
  every: 20

probe:
  problems: 100

run:
  device: auto

slurm:
  cpus: ${scaled:4,${per_node:${run.ranks},${run.nodes}}}
  memory_gb: ${scaled:16,${per_node:${run.ranks},${run.nodes}}}
