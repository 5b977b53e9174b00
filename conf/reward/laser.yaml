_target_: training.rewards.laser.Laser
title: LASER
alpha: 0.5
threshold: 0.25 # a share of train.max_tokens
