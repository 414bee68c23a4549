# Good open rerankers that run on a CPU, each at several lengths. Give it your own `--data`, and a
# `--first-stage`. Shorter inputs are faster, and often rank as well.
data: demo
systems:
  bm25: {}
  e5-small: {locales: [en]}
  minilm: {locales: [en], max_length: [64, 256]}
  ettin-17m: {locales: [en], max_length: [64, 256]}
  ettin-32m: {locales: [en], max_length: [64, 256]}
  ettin-68m: {locales: [en], max_length: [64, 128]}
  multilingual: {max_length: [64, 256]}
