# @package _global_
defaults:
  - override /model: frame_filter
  - override /data: frames

name: frame_filter
task:
  standardise: false # the frames come in units of their noise
trainer:
  max_epochs: 20
optimizer:
  lr: 0.005

sweep:
  space:
    optimizer:
      lr: {min: 0.001, max: 0.02, log: true}
