# Systems that `--systems` and plans can name. Every setting is described in docs/systems.md.
# `seconds_per_pair` only informs --dry-run; for GPU models it is the paper's figure on an H100.
# Vendors' prices and limits date from November 2026: check them before a large launch.

random: {kind: random, seeds: 20, seconds_per_pair: 0.000001}
bm25: {kind: bm25, tokens: bigrams, seconds_per_pair: 0.00004}
bm25-words: {kind: bm25, tokens: words, seconds_per_pair: 0.00004}
bm25-language: {kind: bm25, tokens: language, seconds_per_pair: 0.00004}

minilm: &minilm
  kind: cross-encoder
  model: cross-encoder/ms-marco-MiniLM-L6-v2
  seconds_per_pair: 0.012 # on two cores
minilm-int8: {<<: *minilm, precision: int8, seconds_per_pair: 0.008}
multilingual:
  kind: cross-encoder
  model: cross-encoder/mmarco-mMiniLMv2-L12-H384-v1
  revision: 1427fd652930e4ba29e8149678df786c240d8825
  seconds_per_pair: 0.024
# English. Their times are estimates from their sizes.
ettin-17m:
  kind: cross-encoder
  model: cross-encoder/ettin-reranker-17m-v1
  revision: 9e4aa35321a6dd1a43ca313f500c4b4f7cfb5cc6
  seconds_per_pair: 0.007
ettin-32m:
  kind: cross-encoder
  model: cross-encoder/ettin-reranker-32m-v1
  revision: b33e5ceb5110773ea9cf5e00c9bedc83a8c2afdd
  seconds_per_pair: 0.016
ettin-68m:
  kind: cross-encoder
  model: cross-encoder/ettin-reranker-68m-v1
  revision: d166fa88ddde3c42bc3ee92f7df476d941c8204a
  seconds_per_pair: 0.05
ettin-150m:
  kind: cross-encoder
  model: cross-encoder/ettin-reranker-150m-v1
  revision: 025501c4e0f9bbeb4c5b198318e0089ff061cc14
  seconds_per_pair: 0.13
e5-small: # its prompts are in its model card, and not in its files
  kind: bi-encoder
  model: intfloat/e5-small-v2
  revision: ffb93f3bd4047442299a41ebb6fa998a38507c52
  query_prompt: "query: "
  product_prompt: "passage: "
  seconds_per_pair: 0.024 # with the products' vectors, which are not costed
modernbert: # what `train --recipe paper` last registered
  kind: cross-encoder
  model: models:/modernbert/latest
  seconds_per_pair: 0.0012

# Hosted decision models
jev:
  kind: decision
  url: https://api.typesafe.ai/v1/systemone
  model: jev-1.13.0
  api_key_env: TYPESAFE_API_KEY
  usd_per_million_tokens: 0.042
  tokens_per_request: 260
  requests_per_second: 40 # yours is in the vendor's console
  timeout_seconds: 60
  reports_version: true
  rounded: true
  seconds_per_pair: 0.283
decider-api: # the vendor is reported to reroute this name to a later model without saying so
  kind: decision
  url: https://api.perplexity.ai/v1/decisions
  model: pplx-decider-v1.1-27b
  api_key_env: PERPLEXITY_API_KEY
  usd_per_million_tokens: 0.02
  requests_per_second: 10
  deployment_of: decider
  seconds_per_pair: 0.381
clef-api: &workers-ai
  kind: decision
  url: https://api.cloudflare.com/client/v4/accounts/{account}/ai/run/@cf/cloudflare/clef
  model: clef
  api_key_env: CLOUDFLARE_API_TOKEN
  account_env: CLOUDFLARE_ACCOUNT_ID
  usd_per_million_tokens: 0.24
  tokens_per_request: 100
  requests_per_second: 5 # the default limit is 300 a minute
  rounded: true
  deployment_of: clef
clef-flash-api:
  <<: *workers-ai
  url: https://api.cloudflare.com/client/v4/accounts/{account}/ai/run/@cf/cloudflare/clef-flash
  model: clef-flash
  usd_per_million_tokens: 0.09
  deployment_of: clef-flash

# Hosted rerankers. Rate limits depend on your key: set `requests_per_second` to yours.
cohere-rerank: &cohere
  kind: rerank
  url: https://api.cohere.com/v2/rerank
  model: rerank-v4.0-pro
  api_key_env: COHERE_API_KEY
  usd_per_1k_searches: 2.5
cohere-rerank-fast: {<<: *cohere, model: rerank-v4.0-fast, usd_per_1k_searches: 2}
voyage-rerank: &voyage
  kind: rerank
  dialect: voyage
  url: https://api.voyageai.com/v1/rerank
  model: rerank-2.5
  api_key_env: VOYAGE_API_KEY
  usd_per_million_tokens: 0.05
voyage-rerank-lite: {<<: *voyage, model: rerank-2.5-lite, usd_per_million_tokens: 0.02}
jina-rerank:
  kind: rerank
  url: https://api.jina.ai/v1/rerank
  model: jina-reranker-v3
  api_key_env: JINA_API_KEY
  usd_per_million_tokens: 0.05
  options: {return_documents: false}

# Decision models on your GPU
decider:
  kind: decider
  model: perplexity-ai/pplx-decider-v1.1-27b
  revision: 14c9d90137962d300f3de95633f7b6535e80c5ce
  gpu_memory_gb: 64
  seconds_per_pair: 0.069
clef:
  kind: clef
  model: Cloudflare/clef
  revision: 0b331204bb13fbd2ca93a64df1956f5b55478ce5
  gpu_memory_gb: 64
  seconds_per_pair: 0.070
clef-flash:
  kind: clef
  model: Cloudflare/clef-flash
  revision: 8b2e5fd17c09fd49bc2880b805d5323ec7ff4ff3
  gpu_memory_gb: 23
  seconds_per_pair: 0.026

# Language models, on your GPU or at a `url`
qwen-readout: &qwen
  kind: readout
  model: Qwen/Qwen3.8-27B-FP8
  revision: 017b9c7af6b5689d5dd426a76e0bc077eb5ca20a
  gpu_memory_gb: 40
  seconds_per_pair: 0.097 # the authors' single pass, as for Gemma
qwen-generative: {<<: *qwen, kind: generative, seconds_per_pair: 0.110}
gemma-readout: &gemma
  kind: readout
  model: google/gemma-4-31B-it
  revision: 842da3794eaa0b77d5f08bae87a17459d91ff475
  gpu_memory_gb: 76
  seconds_per_pair: 0.048
gemma-generative: {<<: *gemma, kind: generative, seconds_per_pair: 0.058}
qwen-reranker: &qwen-reranker
  kind: qwen-reranker
  model: Qwen/Qwen3-Reranker-4B
  revision: 22e683669bc0f0bd69640a1354a6d0aebcfeede5
  gpu_memory_gb: 12
  seconds_per_pair: 0.003
qwen-reranker-8b: &qwen-reranker-8b
  <<: *qwen-reranker
  model: Qwen/Qwen3-Reranker-8B
  revision: 77d193c791ed757ca307ee72715aa132723da912
  gpu_memory_gb: 23
  seconds_per_pair: 0.0055
# The authors' two other instructions: the model card's, and ESCI's definition of Exact.
qwen-reranker-default:
  <<: *qwen-reranker
  instruction: &default Given a web search query, retrieve relevant passages that answer the query
qwen-reranker-esci:
  <<: *qwen-reranker
  instruction: &esci >-
    Given an e-commerce shopping query, judge whether the product is an exact match: it is relevant
    to the query and satisfies all of the query's specifications (e.g. product type, brand, size,
    color, quantity)
qwen-reranker-8b-default: {<<: *qwen-reranker-8b, instruction: *default}
qwen-reranker-8b-esci: {<<: *qwen-reranker-8b, instruction: *esci}
