# The layouts that 13_replication plans for the papers' tables. This file only shows them, as a trial of `cpu`.
# To train them, append them to the layouts of cpu.yml: a trial would not train a stored block again with its new rows.
profile: cpu
train: false
settings:
  layouts:
    # UAST's tuned settings
    - cells: ["uast_[1-6]", baselines/*/PLM+BiLSTM]
      settings: {lean: true, choose_on_dev: false, like_batches: true}
    - cells: ["uast_[1-6]/tbdense"]
      settings: {student_rate: 0.3}
    # A design for each teacher: with 30% of the labels, with 40%, and with all
    - cells: ["uast_[145]/*/*/30%"]
      design: uast_pairs
      predictions: false
    - cells: ["uast_[145]/*/*/40%", uast_6]
      design: uast_40
      predictions: false
    - cells: ["uast_[23]", baselines/*/PLM+BiLSTM]
      design: uast_all
    # UAST's main contrasts have a fourth repeat, and folds on TB-Dense
    - cells: uast_1/*/*/30%
      repeats: 4
    - cells:
        - uast_1/tbdense/PLM+BiLSTM/30%
        - uast_1/tbdense/Self-Training/30%
        - uast_1/tbdense/UAST/30%
        - uast_1/tbdense/Control/30%
        - uast_1/tbdense/Gold pool/30%
      folds: 3
    # TempACL's tuned settings
    - cells: ["tempacl_[345]", baselines/*/Baseline, encoder_k]
      settings: {lean: true, choose_on_dev: false, lr: 3.0e-5, key_epochs: 10, key_tolerance: 0.02}
    - cells: ["tempacl_[345]/matres", baselines/matres/Baseline]
      settings: {epochs: 2}
    # One design for all its tables, with folds for its main contrast on TB-Dense
    - cells: ["tempacl_[345]", baselines/*/Baseline]
      design: tempacl_folds
    - cells: [tempacl_3/tbdense/Baseline, tempacl_3/tbdense/TempACL]
      folds: 3
    # MATRES has no folds, so its gaps take in dev too
    - cells: ["uast_[1-6]/matres", "tempacl_[345]/matres", baselines/matres]
      scored: [dev, test]
