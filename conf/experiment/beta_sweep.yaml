# @package _global_
# The paper's sweep of the wrong-answer weight. The paper has seed 43 for β = 0 only.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      reward: beta
      beta: 0,0.01,0.05,0.1
      seed: 42,43
