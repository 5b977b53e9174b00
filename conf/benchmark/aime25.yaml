# Only 30 problems, so each is sampled several times.
aime25:
  title: AIME 2025
  samples: 8
  kind: table
  path: math-ai/aime25
  configs: []
  split: test
  revision: null
  problem: problem
  answer: answer
  level: null
  answer_format: plain
  limit: null
