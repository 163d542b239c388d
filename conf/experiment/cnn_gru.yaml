# @package _global_
defaults:
  - override /model: cnn_gru
  - override /data: outlines

name: cnn_gru
task:
  standardise: false # the network draws the outlines, and needs them in um
trainer:
  max_epochs: 15
optimizer:
  lr: 0.003

sweep:
  space:
    optimizer:
      lr: {min: 0.0005, max: 0.01, log: true}
    model:
      size_px: {values: [24, 32, 48]}
      dropout: {min: 0.0, max: 0.4}
