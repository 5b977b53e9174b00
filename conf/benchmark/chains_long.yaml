# Only the longest chains, which are a twentieth of the training problems.
chains_long:
  title: Long
  samples: 1
  kind: chains
  counts: [0, 0, 0, 0, 200]
  caps: [0, 0, 0.4, 0.4, 0.4]
  bind: 0.2
  held_out: true
  seed: 1235
  limit: null
