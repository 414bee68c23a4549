# A template: copy it next to your judgements, edit it, and run `score --plan` with its path.
# Paths are relative to this file. docs/data.md describes the settings that read them.
data: judgements.csv
# Without a first stage, systems rank the judged products. That compares them with each other, but
# does not show what they would gain on your search. See docs/first-stages.md.
# first_stage: live.csv # what your search returns; or bm25, or a live engine
# depth: 30 # how many of its results a system re-orders
# catalog: catalog.csv # the text of every product, judged or not
# traffic: searches.csv # query and searches, to weight queries by
# columns: {query: Suchbegriff, label: Note} # headers that are not recognised
# fields: [title, brand, description] # what the systems read about a product
# gains: {Exact: 1, Partial: 0.1, Irrelevant: 0} # for named labels; or linear, or exponential
# queries: 300 # a sample of a large set
designs: [four-way]
systems:
  bm25: {}
  minilm: {}
  multilingual: {}
  # ours: {kind: cross-encoder, model: ./checkpoints/v3}
