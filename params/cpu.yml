# Every cell of every table on both corpora, within reach of two cores. It takes many hours, and can be resumed.
profile: cpu
notebooks: null  # all of them
train: true
settings:
  corpus: [tbdense, matres]
  seeds: [1, 2, 3]
  other_seeds: 1
  blocks: ["*"]
  encoder: FacebookAI/roberta-base
  frozen_words: true
  contexts: wide
  epochs: 4
  beta: [0.005, 0.001, 0.01]
  matres: {epochs: 1, student_epochs: 1}
  fast_settings: {sentences: 4, frozen_layers: 8, reuse_frozen: true, lr: 1.0e-4}
  benchmark_repeats: 2
  beyond_repeats: 3
  plateau_settings: {max_layers: 10, frozen_layers: 7}
  unlike_settings: {encoder: google-bert/bert-base-uncased}
  uast:
    matres_split: timebank-small
    sentences: 4
    frozen_layers: 8
    reuse_frozen: true
    lr: 1.0e-4
    head_lr: 1.0e-3
    batch_size: 24
    tbdense: {hidden: 60}
    matres: {hidden: 40, epochs: 3}
  tempacl:  # no layer is frozen: a contrastive loss on a frozen layer does nothing
    lr: 5.0e-5
    dropout: 0
    key_seed: 1  # one K serves all seeds
    key_epochs: 4
    key_steps: 40
    key_batch_size: 12
    key_lr: 5.0e-5
    tbdense: {queue: 3840}
    matres: {queue: 9600}
