# @package _global_
defaults:
  - override /model: random_forest
  - override /data: features

name: random_forest

sweep:
  space:
    model:
      min_samples_leaf: {min: 1, max: 30, log: true}
      max_features: {min: 0.1, max: 1.0}
