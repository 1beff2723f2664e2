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
  sentences: 3  # a whole story
  lean: true
  epochs: 3
  lr: 5.0e-4
  head_lr: 3.0e-3
  beta: [0.005, 0.001, 0.01]
  fast_settings: {sentences: 4, frozen_layers: 2, reuse_frozen: true}
  benchmark_settings: {max_layers: 3, folds: 2, batch_size: 24}  # half the stories
  benchmark_steps: 1
  benchmark_repeats: 1
  model_settings: {max_layers: 2, frozen_layers: 0, epochs: 3, lr: 5.0e-4, head_lr: 3.0e-3}
  beyond_folds: 2
  beyond_settings: {max_layers: 2, frozen_layers: 1, lr: 1.0e-3, epochs: 2}
  beyond_repeats: 1
  unlike_settings: {frozen_layers: 0}
  language_models: [{name: google/flan-t5-small}]
  blocks: ["uast_documents/demo/0/[12]"]
  block_settings: {epochs: 1}
  layouts:
    - {cells: uast_documents, folds: 3, settings: {choose_on_dev: false, like_batches: true}}
  uast:
    max_layers: 2
    frozen_layers: 1
    reuse_frozen: true
    lr: 1.0e-3
    epochs: 2
    student_epochs: 1
    passes: 5
    average_decay: 0.8
  tempacl:
    max_layers: 5  # the fewest at which the four strategies differ
    epochs: 1
    lr: 4.0e-4
    dropout: 0
    key_epochs: 2
    key_steps: 16
    key_batch_size: 12
    key_lr: 3.0e-4
    queue: 512
    cert_epochs: 1
