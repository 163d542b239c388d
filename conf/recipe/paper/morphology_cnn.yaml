# @package _global_
model:
  pooled_layers: [0, 1, 3]
  pool_first: false
data:
  balance: 0.0
split:
  by_group: false
