# The 1,324 level-5 problems of MATH's test split.
math_hard:
  title: MATH-Hard
  samples: 1
  kind: table
  path: lighteval/MATH-Hard
  configs: []
  split: test
  revision: null
  problem: problem
  answer: solution
  level: level
  answer_format: boxed
  limit: null
