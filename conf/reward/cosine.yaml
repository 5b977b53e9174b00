_target_: training.rewards.cosine.Cosine
title: Cosine
correct_short: 1.0
correct_long: 0.5
wrong_short: -1.0
wrong_long: -0.5
