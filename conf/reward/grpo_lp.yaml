_target_: training.rewards.grpo_lp.LengthPenalty
title: GRPO+LP
weight: 0.3
