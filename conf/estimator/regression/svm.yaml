# @package _global_
model:
  _target_: sklearn.svm.SVR
  C: [0.3, 3, 30]
