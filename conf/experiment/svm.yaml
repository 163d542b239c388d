# @package _global_
defaults:
  - override /model: svm
  - override /data: events

name: svm

sweep:
  space:
    model:
      C: {min: 0.1, max: 300.0, log: true}
      gamma: {min: 0.001, max: 3.0, log: true}
