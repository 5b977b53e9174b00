_target_: training.rewards.acoer.Acoer
title: ACOER
k: 5
alpha_start: 0.02
alpha_min: 0.01
alpha_max: 0.5
alpha_up: 1.02
alpha_down: 0.95
tolerance: 0.02
budget_ratio: 0.85
min_budget: ${scaled:${train.max_tokens},0.0625} # 512 of 8,192
warmup: ${scaled:200,${step_scale}}
window: ${scaled:100,${step_scale}}
span: ${scaled:50,${step_scale}}
# The three mechanisms, for ablations.
correct_only: true
adaptive_budget: true
adaptive_weight: true
