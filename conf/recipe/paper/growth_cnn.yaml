# @package _global_
data:
  log: false
  batch_size: 1
model:
  linear_path: false
optimizer:
  lr: 0.0002
  weight_decay: 0.0
scheduler: null
trainer:
  max_epochs: 500
split:
  test: 0.3
  validation: 0.0
