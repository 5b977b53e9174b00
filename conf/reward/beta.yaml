_target_: training.rewards.beta.Beta
title: Fixed
alpha: 0.3
beta: ${beta}
