# @package _global_
defaults:
  - override /model: mask_rcnn
  - override /task: detection
  - override /data: segmentation
  - override /callbacks: none

name: mask_rcnn
data:
  batch_size: 4
  crops:
    diameter_px: null # its anchors cover many sizes
    any_size: 0.0
trainer:
  max_epochs: 20
optimizer:
  lr: 0.001
split:
  validation: 0.15

sweep:
  space:
    optimizer:
      lr: {min: 0.0002, max: 0.003, log: true}
    model:
      mask_px: {values: [14, 28, 56]}
      width: {values: [32, 64, 128]}
