# @package _global_
defaults:
  - override /model: unet
  - override /task: segmentation
  - override /data: channel
  - override /optimizer: muon
  - override /scheduler: linear
  - override /callbacks: none

name: unet
model:
  widths: [16, 32, 48, 64]
trainer:
  max_epochs: 8 # enough to fine-tune; from scratch, more is better

sweep:
  space:
    optimizer:
      lr: {min: 0.001, max: 0.02, log: true}
    data.simulated_share: {min: 0.0, max: 0.8}
