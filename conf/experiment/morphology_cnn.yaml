# @package _global_
defaults:
  - override /model: morphology_cnn
  - override /data: images
  - override /augmentation: imaging
  - override /optimizer: muon
  - override /scheduler: linear
  - override /callbacks: none # the last epoch is the most accurate, and calibration mends its loss

name: morphology_cnn
split:
  validation: 0.1 # for the temperature, and the limit of out_of_range
optimizer:
  lr: 0.012
trainer:
  max_epochs: 60

sweep:
  space:
    optimizer:
      lr: {min: 0.001, max: 0.03, log: true}
    model:
      dropout: {min: 0.0, max: 0.5}
    data:
      balance: {min: 0.0, max: 1.0}
