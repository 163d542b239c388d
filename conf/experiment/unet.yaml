# @package _global_
defaults:
  - override /model: unet
  - override /task: segmentation
  - override /data: segmentation
  - override /optimizer: muon
  - override /scheduler: linear
  - override /callbacks: none

name: unet
trainer:
  max_epochs: 8 # enough to fine-tune; from scratch, more is better
split:
  validation: 0.15

sweep:
  space:
    optimizer:
      lr: {min: 0.001, max: 0.02, log: true}
    data.crops.diameter_px: {values: [14, 20, 28]}
    data.crops.degrade: {min: 0.0, max: 0.8}
