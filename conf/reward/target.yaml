_target_: training.rewards.target.Target
title: Target
ratio: ${target_ratio}
weight: 0.3
