# The conditions that the study's authors added: every design in every locale, the reranker's sizes
# and instructions, and their language-aware BM25. It needs what paper.yaml needs.
# For WANDS, add `--data study/data/tasks/wands`. Retrieve-then-rerank is paper-retrieval.yaml.
data: esci
designs: [four-way]
designs_by_locale:
  us: &all [four-way, ordinal, yes-no]
  es: *all
  jp: *all
references: [bm25-words, bm25-language, qwen-reranker]
systems:
  random: {}
  bm25-words: {}
  bm25-language: {}
  jev: {}
  decider-api: {}
  decider: {}
  clef: {}
  clef-flash: {}
  qwen-readout: {}
  qwen-generative: {}
  gemma-readout: {}
  gemma-generative: {}
  modernbert: {locales: [us]}
  qwen-reranker: {}
  qwen-reranker-default: {}
  qwen-reranker-esci: {}
  qwen-reranker-8b: {}
  qwen-reranker-8b-default: {}
  qwen-reranker-8b-esci: {}
