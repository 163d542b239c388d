# @package _global_
defaults:
  - override /model: morphology_cnn
  - override /data: images
  - override /augmentation: rotations
  - override /optimizer: muon
  - override /scheduler: linear

name: morphology_cnn
trainer:
  max_epochs: 60

sweep:
  space:
    optimizer:
      lr: {min: 0.001, max: 0.02, log: true}
    model:
      dropout: {min: 0.0, max: 0.5}
    data:
      balance: {min: 0.0, max: 1.0}
