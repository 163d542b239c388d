# @package _global_
data:
  balance: 0.0
split:
  by_group: false
