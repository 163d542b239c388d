# @package _global_
defaults:
  - override /model: logistic
  - override /data: features

name: logistic

sweep:
  space:
    model:
      C: {min: 0.001, max: 100.0, log: true}
