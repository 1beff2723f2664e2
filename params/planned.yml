# The layouts that 13_replication plans for the papers' tables. They move into cpu.yml once their runs are finished.
# Until then this file is a trial of `cpu`: it shares that profile's records, and leaves its tables alone.
profile: cpu
settings:
  cells: [baselines, "uast_?", "tempacl_?", encoder_k]
  layouts:
    - cells: ["uast_[1-6]", baselines/*/PLM+BiLSTM]
      settings: {lean: true, choose_on_dev: false, like_batches: true}
    - cells: ["uast_[1-6]/tbdense"]
      settings: {student_rate: 0.3}
    - cells: ["uast_[1456]"]
      design: uast_40
      predictions: false
    - cells: ["uast_[145]/*/*/30%"]
      design: uast_pairs
    - cells: ["uast_[23]", baselines/*/PLM+BiLSTM]
      design: uast_all
    - cells: uast_1/*/*/30%
      repeats: 4
    - cells:
        - uast_1/tbdense/PLM+BiLSTM/30%
        - uast_1/tbdense/Self-Training/30%
        - uast_1/tbdense/UAST/30%
        - uast_1/tbdense/Control/30%
        - uast_1/tbdense/Gold pool/30%
      folds: 3
    - cells: ["tempacl_[345]", baselines/*/Baseline, encoder_k]
      settings: {lean: true, choose_on_dev: false, lr: 3.0e-5, key_epochs: 10, key_tolerance: 0.02}
    - cells: ["tempacl_[345]/matres", baselines/matres/Baseline]
      settings: {epochs: 2}
    - cells: ["tempacl_[345]", baselines/*/Baseline]
      design: tempacl_folds
    - cells: [tempacl_3/tbdense/Baseline, tempacl_3/tbdense/TempACL]
      folds: 3
    - cells: ["uast_[1-6]/matres", "tempacl_[345]/matres", baselines/matres]
      scored: [dev, test]
