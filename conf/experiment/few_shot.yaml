# @package _global_
defaults:
  - override /model: few_shot
  - override /data: descriptors

name: few_shot

sweep:
  space:
    model:
      alpha: {min: 0.1, max: 10.0, log: true}
