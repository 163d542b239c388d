# @package _global_
defaults:
  - keep_best@callbacks

callbacks:
  early_stopping:
    _target_: lightning.pytorch.callbacks.EarlyStopping
    monitor: val_loss
    patience: 10

split:
  validation: 0.15
