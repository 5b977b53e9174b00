# The open-ended, text-only English competition problems in mathematics.
olympiadbench:
  title: OlympiadBench
  samples: 1
  kind: table
  path: Hothan/OlympiadBench
  configs: [OE_TO_maths_en_COMP]
  split: train
  revision: null
  problem: question
  answer: final_answer
  level: null
  answer_format: plain
  limit: null
