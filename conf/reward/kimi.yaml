_target_: training.rewards.kimi.Kimi
title: Kimi
weight: 0.3
warmup: 0 # steps without a length term
