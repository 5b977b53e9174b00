# @package _global_
# The rows of the paper's main-results table.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      reward: grpo_acc,acoer,beta,grpo_lp,grpo_lead,recut
      seed: 42
