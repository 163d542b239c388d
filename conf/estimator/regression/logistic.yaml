# @package _global_
# With this loss and no margin, it is ridge regression with the penalty 1 / (2 C).
model:
  _target_: sklearn.svm.LinearSVR
  loss: squared_epsilon_insensitive
  dual: false
