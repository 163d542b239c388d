# @package _global_
defaults:
  - /recipe/paper/gru
