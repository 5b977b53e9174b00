_target_: training.rewards.recut.Recut
title: ReCUT
