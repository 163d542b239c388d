# @package _global_
model:
  _target_: sklearn.linear_model.Ridge
  alpha: [1, 10, 100, 1000, 10000]
  search: [alpha]
