# The authors' retrieve-then-rerank: BM25 takes 40 of all the products of the 1,000 US queries, and
# each system re-orders them. It needs what paper.yaml needs.
data: esci
locales: [us]
first_stage: {kind: bm25, tokens: language, ties: id}
depth: 40
designs: [four-way]
systems:
  jev: {}
  decider-api: {}
  decider: {}
  clef: {}
  clef-flash: {}
  qwen-readout: {}
  gemma-readout: {}
  modernbert: {}
  qwen-reranker: {}
  qwen-reranker-default: {}
  qwen-reranker-esci: {}
  qwen-reranker-8b: {}
  qwen-reranker-8b-default: {}
  qwen-reranker-8b-esci: {}
