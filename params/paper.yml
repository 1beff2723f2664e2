# The papers' own settings, with five seeds, for GPU boxes. "ours" marks a value that the paper does not state.
# So is every setting that is left at its default here, such as warmup and clip.
profile: paper
notebooks: null  # all of them
train: true
settings:
  corpus: [tbdense, matres]
  seeds: [1, 2, 3, 4, 5]
  encoder: FacebookAI/roberta-base  # UAST says only "RoBERTa"
  contexts: pair
  epochs: 10  # ours
  batch_size: 24  # ours for UAST
  beta: [0.005, 0.001, 0.002, 0.01]
  beta_search: each
  blocks: [uast_documents, uast_stated, uast_lengths, tempacl_stated]  # the others serve `cpu` alone
  fast_settings: {sentences: 4, frozen_layers: 8, reuse_frozen: true}
  beyond_settings: {epochs: 4, batch_size: 48, lr: 1.0e-4}
  unlike_settings: {encoder: google-bert/bert-base-uncased}
  more_benchmarks: [omnitemp, tddman, tddauto, tdg]
  language_models: [{name: google/flan-t5-small}, {name: google/flan-t5-base}]
  slurm_partition: null  # for `etre run --slurm`; null is the cluster's default
  slurm_gpus: 1
  slurm_minutes: 240
  uast:
    matres_split: timebank
    lr: 2.0e-5
    head_lr: 2.0e-5
    warmup: 0
    passes: 30  # ours
    rounds: 5  # ours
    student_epochs: 3  # ours
    average_decay: 0.98  # ours
    tbdense: {hidden: 60}
    matres: {hidden: 40}
  tempacl:
    lr: 5.0e-6
    head_lr: 5.0e-4
    hidden: 36
    dropout: 0
    tau: 0.1
    key_lr: 5.0e-6
    key_dropout: 0.5
    key_batch_size: 24
    cert_epochs: 10  # ours
    tbdense: {queue: 3840, key_epochs: 10}
    matres: {queue: 9600, key_epochs: 20}
