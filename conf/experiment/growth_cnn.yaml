# @package _global_
defaults:
  - override /model: growth_cnn
  - override /task: forecasting
  - override /data: curves
  - override /callbacks: none

name: growth_cnn
threads: 1 # more only slow so small a network
prefers_cpu: true
trainer:
  max_epochs: 100
optimizer:
  lr: 0.01
  weight_decay: 0.3
split:
  validation: 0.25 # they decide whether the network improves on the regression, which learns from them too

sweep:
  space:
    optimizer:
      lr: {min: 0.001, max: 0.03, log: true}
      weight_decay: {min: 0.01, max: 3.0, log: true}
    model:
      width: {values: [8, 16, 32]}
