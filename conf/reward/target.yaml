_target_: training.rewards.target.Target
title: Target
ratio: ${target_ratio}
weight: 0.3
span: ${scaled:50,${step_scale}}
base_tokens: null # null has it measured
