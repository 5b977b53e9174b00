_target_: training.rewards.arora_zanette.AroraZanette
title: Arora-Zanette
alpha: 0.1
