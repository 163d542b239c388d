# @package _global_
defaults:
  - override /model: gru
  - override /data: tracks

name: gru
threads: 1 # more only slow so small a network
prefers_cpu: true
trainer:
  max_epochs: 45
optimizer:
  lr: 0.005

sweep:
  space:
    optimizer:
      lr: {min: 0.0005, max: 0.02, log: true}
    model:
      hidden_size: {values: [24, 50, 96]}
      dropout: {min: 0.0, max: 0.4}
