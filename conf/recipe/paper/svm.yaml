# @package _global_
model:
  asinh: false
data:
  balance: 0.0
split:
  by_group: false
