# Real data in seconds: no encoder layer trains, so its states are computed once and every run shares them.
# The model is a small head on those states. TempACL and CERT need layers that train, so they are left out.
profile: frozen
notebooks: [01_data, 02_baselines, 03_uast, 05_uast_ablations]
train: true
settings:
  corpus: [tbdense, matres]
  seeds: [1, 2, 3]
  cells: [baselines, uast_*]
  encoder: FacebookAI/roberta-base
  max_layers: 10
  frozen_encoder: true
  lean: true
  contexts: wide
  sentences: 4
  head: mean  # for UAST too: this head reads the events alone, where a BiLSTM reads every token
  hidden: 128
  dropout: 0.1
  head_lr: 1.0e-3
  epochs: 3
  student_epochs: 1
  tbdense: {epochs: 6, student_epochs: 2}
