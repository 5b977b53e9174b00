# @package _global_
# Qwen3-1.7B as in the paper, whose settings are those of config.yaml.
run:
  device: gpu
