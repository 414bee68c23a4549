# An invented shop asks whether a reranker should re-order what its search returns.
# Its labels are model-labelled, and cover only some of the live results. To see what judging the
# rest would show, give `compare` the file demo-shop/more-labels.csv as `--labels`.
data: demo
locales: [us]
catalog: demo-shop/catalog.csv
first_stage: demo-shop/live.csv
traffic: demo-shop/traffic.csv
systems:
  bm25: {}
  minilm: {max_length: 64}
