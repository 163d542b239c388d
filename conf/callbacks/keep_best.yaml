# Without validation data, the last epoch's weights are kept.
keep_best:
  _target_: zoo.tasks.callbacks.KeepBest
