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
  benchmark_steps: 3
  benchmark_repeats: 6
  beyond_repeats: 3
  plateau_settings: {max_layers: 10, frozen_layers: 7}
  unlike_settings: {encoder: google-bert/bert-base-uncased}
  more_benchmarks: [omnitemp, tddman, tddauto, tdg]
  language_models:
    - {name: google/flan-t5-small}
    - {name: google/flan-t5-base}
    - {name: distilbert/distilgpt2, tuning: {pairs: 1000, lr: 1.0e-3}}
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
  layouts:  # how the experiments are repeated and scored, and the shortcuts and tuned values that they take
    # UAST's tables on TB-Dense, at its tuned settings. Each teacher has a design: with 30%, 40% and all of the labels.
    - cells: ["uast_[1-6]/tbdense", baselines/tbdense/PLM+BiLSTM]
      settings: {lean: true, choose_on_dev: false, like_batches: true, student_rate: 0.3}
    - cells: ["uast_[145]/tbdense/*/30%"]
      design: uast_pairs
      predictions: false
    - cells: ["uast_[145]/tbdense/*/40%", uast_6/tbdense]
      design: uast_40
      predictions: false
    - cells: [uast_2, baselines/tbdense/PLM+BiLSTM]
      design: uast_all
    # Its main contrasts have a fourth repeat, and folds.
    - cells: uast_1/tbdense/*/30%
      repeats: 4
    - cells:
        - uast_1/tbdense/PLM+BiLSTM/30%
        - uast_1/tbdense/Self-Training/30%
        - uast_1/tbdense/UAST/30%
        - uast_1/tbdense/Control/30%
        - uast_1/tbdense/Gold pool/30%
      folds: 3
    # UAST's tables on MATRES. It has no folds, so its gaps take in dev too.
    - cells: ["uast_[145]/matres/*/30%"]
      design: uast_pairs
      predictions: false
      settings: {lean: true, choose_on_dev: false, like_batches: true}
    - cells: uast_1/matres/*/30%
      repeats: 4
    - cells: ["uast_[145]/matres/*/40%", uast_6/matres]
      design: uast_40
      predictions: false
      settings: {lean: true, choose_on_dev: false, like_batches: true}
    - cells: [uast_3, baselines/matres/PLM+BiLSTM]
      design: uast_all
      settings: {lean: true, choose_on_dev: false, like_batches: true}
    - cells: ["uast_[1456]/matres", uast_3]
      scored: [dev, test]
    # TempACL's tables, at its tuned settings. They share one design. On TB-Dense the main contrast has folds.
    - cells: ["tempacl_[345]", baselines/*/Baseline, encoder_k]
      settings: {lean: true, choose_on_dev: false, lr: 3.0e-5, key_epochs: 10, key_tolerance: 0.02}
    - cells: ["tempacl_[345]", baselines/*/Baseline]
      design: tempacl_folds
    - cells: ["tempacl_[35]/tbdense/Baseline", tempacl_3/tbdense/TempACL, tempacl_5/tbdense/LACL]
      folds: 3
    - cells: ["tempacl_[345]/matres", baselines/matres/Baseline]
      settings: {epochs: 2}
    - cells: ["tempacl_[345]/matres", baselines/matres]
      scored: [dev, test]
    # UAST with other documents as the pool, and the tuning of notebook 13.
    - cells: [uast_documents, tune_pairs, tune_first, tune_documents]
      settings: {lean: true, choose_on_dev: false, like_batches: true}
    - cells: uast_documents/tbdense
      folds: 3
      settings: {student_rate: 0.3, epochs: 8}
    - cells: uast_documents/matres
      scored: [dev, test]
    - cells: tune_tempacl
      settings: {lean: true, choose_on_dev: false, key_epochs: 10, key_tolerance: 0.02}
    # These tables start from the profile `paper`.
    - cells: [uast_stated, uast_lengths]
      settings: {contexts: exact, lean: true, frozen_words: true, passes: 10, rounds: 1}
    - cells: uast_lengths/*/*/20 epochs
      design: uast_long  # blocks of its own, so that one takes under an hour
    - cells: tempacl_stated
      settings: {contexts: exact, lean: true, key_seed: 1, key_stop: 4}
