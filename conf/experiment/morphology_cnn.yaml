# @package _global_
defaults:
  - override /model: morphology_cnn
  - override /data: images
  - override /augmentation: rotations

name: morphology_cnn
trainer:
  max_epochs: 40
optimizer:
  weight_decay: 0.05

sweep:
  space:
    optimizer.lr: {min: 0.0003, max: 0.01, log: true}
    model.dropout: {min: 0.0, max: 0.5}
    data.balance: {min: 0.0, max: 1.0}
