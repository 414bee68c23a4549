# The default plan. It needs no key and no GPU; `--data` points it at your own judgements.
data: demo
systems:
  random: {}
  bm25: {}
  minilm: {locales: [en]} # it was trained on English only
  multilingual: {}
