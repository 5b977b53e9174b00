# @package _global_
# A bundled model of 130,000 parameters on a made-up task. It needs no GPU, network or account.
defaults:
  - override /data: chains
  - override /benchmark: [chains, chains_long, chains_tight]

model:
  name: tiny
  dtype: float32
  chat: false
  prompt: "{problem} ?"

train:
  steps: 192
  prompts: 4
  max_tokens: 128
  kl: 0.0
  learning_rate: 6.0e-4
  schedule: constant
  lora:
    dropout: 0.0
  micro_batch: 64
  activation_checkpointing: false

step_scale: ${shrunk:0.16,${train.steps},192}

eval:
  every: 32
  temperature: 1.0
  top_p: 1.0
  top_k: 0
  batch_size: 2000

probe:
  hints:
    - name: hint
      text: "{problem} hint {answer}"
      words: [hint]
  answer_range: [0, 9]
  sentence_end: '(?= (?:[a-l]|wait|so|hint)\b)'
  deletions: 16
  early:
    problems: 50
    lead: " "
    max_tokens: 2

forced_answer:
  lead: " "
  max_tokens: 2

run:
  device: cpu

slurm:
  cpus: ${per_node:${run.ranks},${run.nodes}}
  memory_gb: ${scaled:4,${per_node:${run.ranks},${run.nodes}}}
  minutes: 30
  warning_seconds: 60
