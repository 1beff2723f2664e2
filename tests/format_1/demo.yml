# Every notebook, table and figure in minutes, on seeded synthetic stories. Its scores say nothing about the papers.
profile: demo
notebooks: null  # all of them
train: true
settings:
  corpus: demo
  seeds: [1]
  encoder: sentence-transformers/all-MiniLM-L6-v2
  frozen_words: true
  contexts: wide
  epochs: 3
  lr: 5.0e-4
  head_lr: 3.0e-3
  beta: [0.005, 0.001, 0.01]
  fast_settings: {sentences: 4, frozen_layers: 2, reuse_frozen: true}
  benchmark_steps: 2
  benchmark_repeats: 2
  model_settings: {max_layers: 2, frozen_layers: 0, epochs: 3, lr: 5.0e-4, head_lr: 3.0e-3}
  beyond_folds: 2
  beyond_settings: {max_layers: 2, frozen_layers: 1, lr: 1.0e-3}
  large_settings: {max_layers: 4, frozen_layers: 2, lr: 5.0e-4}  # more of the same encoder's layers
  uast:
    max_layers: 2
    student_epochs: 1
    passes: 5
    average_decay: 0.8
  tempacl:
    max_layers: 5  # the fewest at which the four strategies differ
    epochs: 2
    lr: 3.0e-4
    dropout: 0
    key_epochs: 3
    key_steps: 20
    key_batch_size: 12
    key_lr: 3.0e-4
    queue: 1024
    cert_epochs: 1
