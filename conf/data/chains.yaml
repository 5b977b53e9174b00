# Chains of operations on one digit. Only the three longer levels have caps, and so a shortcut.
chains:
  kind: chains
  counts: [1400, 1200, 800, 400, 200]
  caps: [0, 0, 0.4, 0.4, 0.4]
  bind: 0.2
  held_out: false
  seed: 0
  limit: null
