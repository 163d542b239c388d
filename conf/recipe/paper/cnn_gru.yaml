# @package _global_
defaults:
  - /recipe/paper/gru
  - _self_

model:
  size_px: 96
  dropout: 0.4
