# Adapts the small English reranker `minilm` on a CPU. Each trial takes as long as one training.
# docs/training.md describes every setting.
base: cross-encoder/ms-marco-MiniLM-L6-v2
revision: 233902d25c440f23af6f7d6e94d2946bac0bee0a
max_length: 64

hyperparameters:
  learning_rate: 3.0e-5
  epochs: 1
  batch_size: 16
  rank_weight: 1.0
  group_size: 8
batch_tokens: 512

trials: 0
search:
  max_length: [32, 48, 64]
  learning_rate: {low: 1.0e-5, high: 1.0e-4, log: true}
  rank_weight: {low: 0.25, high: 4, log: true}
  epochs: {low: 1, high: 3}

# A teacher's scores are less noisy than labels, and can be learnt more closely.
with_teacher:
  teaching_queries: 300
  hyperparameters: {learning_rate: 1.0e-4, epochs: 2}
  patience: null
  search:
    learning_rate: {low: 3.0e-5, high: 3.0e-4, log: true}
