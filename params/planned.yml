# The layouts that 13_replication plans for TempACL's tables on MATRES. This file only shows them, in place of the layouts of `cpu`.
# To train them, append them to the layouts of cpu.yml: a trial would not train a stored block again with its new rows.
profile: cpu
train: false
settings:
  layouts:
    - cells: ["tempacl_[345]/matres", baselines/matres/Baseline, encoder_k/matres]
      settings: {lean: true, choose_on_dev: false, lr: 3.0e-5, key_epochs: 10, key_tolerance: 0.02}
    - cells: ["tempacl_[345]/matres", baselines/matres/Baseline]
      design: tempacl_folds
      settings: {epochs: 2}
    # As in cpu.yml, whose layouts these replace. The next one needs this row's repeats.
    - cells: baselines/matres/PLM+BiLSTM
      design: uast_all
      settings: {lean: true, choose_on_dev: false, like_batches: true}
    # MATRES has no folds, so its gaps take in dev too
    - cells: ["tempacl_[345]/matres", baselines/matres]
      scored: [dev, test]
