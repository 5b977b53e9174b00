_target_: training.rewards.grpo_acc.Accuracy
title: GRPO-acc
