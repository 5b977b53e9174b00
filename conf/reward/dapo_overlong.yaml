_target_: training.rewards.dapo_overlong.DapoOverlong
title: DAPO overlong
buffer: 0.2 # a share of train.max_tokens
