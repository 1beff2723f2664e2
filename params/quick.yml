# A first real result on TB-Dense: both baselines, UAST at 30% with its control, and TempACL.
# The settings are those of cpu.yml without its layouts.
profile: quick
notebooks: [01_data, 02_baselines, 03_uast, 04_tempacl, 07_key_samples]
train: true
settings:
  corpus: tbdense
  seeds: [1]
  labelled: [0.3]
  cells: [baselines, uast_1/*/UAST, uast_1/*/Control, tempacl_3/*/TempACL]
  encoder: FacebookAI/roberta-base
  frozen_words: true
  contexts: wide
  epochs: 4
  beta: [0.005]
  uast:
    matres_split: timebank-small
    sentences: 4
    frozen_layers: 8
    reuse_frozen: true
    lr: 1.0e-4
    head_lr: 1.0e-3
    batch_size: 24
    hidden: 60
  tempacl:
    lr: 5.0e-5
    dropout: 0
    key_seed: 1
    key_epochs: 4
    key_steps: 40
    key_batch_size: 12
    key_lr: 5.0e-5
