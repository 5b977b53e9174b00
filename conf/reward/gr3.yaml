_target_: training.rewards.gr3.Gr3
title: GR3
alpha: 0.33
