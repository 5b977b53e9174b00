math500:
  title: MATH-500
  samples: 1
  kind: table
  path: HuggingFaceH4/MATH-500
  configs: []
  split: test
  revision: null
  problem: problem
  answer: answer
  level: level
  answer_format: plain
  limit: null
