# Chains whose caps bind three times as often as in training, so the shortcut fails.
chains_tight:
  title: Tight
  samples: 1
  kind: chains
  counts: [0, 0, 70, 70, 60]
  caps: [0, 0, 0.4, 0.4, 0.4]
  bind: 0.6
  held_out: true
  seed: 1236
  limit: null
