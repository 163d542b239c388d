# @package _global_
defaults:
  - override /model: unet
  - override /task: silhouettes
  - override /data: wells
  - override /optimizer: muon
  - override /scheduler: linear
  - override /callbacks: none

name: unet
model:
  widths: [16, 32, 48, 64, 64]
trainer:
  max_epochs: 8 # enough to fine-tune; from scratch, more is better
optimizer:
  lr: 0.003

sweep:
  space:
    optimizer:
      lr: {min: 0.0005, max: 0.01, log: true}
    data.simulated_share: {min: 0.0, max: 0.8}
