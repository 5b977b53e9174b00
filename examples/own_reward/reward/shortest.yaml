_target_: shortest.Shortest
title: Shortest
bonus: 0.2
floor: 0.9
