# @package _global_
model:
  _target_: sklearn.ensemble.RandomForestRegressor
  max_features: 0.33
