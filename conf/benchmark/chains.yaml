# Held-out chains, with as many on each level as MATH-500 has.
chains:
  title: Chains
  samples: 1
  kind: chains
  counts: [43, 90, 105, 128, 134]
  caps: [0, 0, 0.4, 0.4, 0.4]
  bind: 0.2
  held_out: true
  seed: 1234
  limit: null
