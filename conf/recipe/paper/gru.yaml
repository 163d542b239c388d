# @package _global_
# Padded frames hand the network each cell's speed, and a random split rewards it for that.
data:
  resample: false
  points: 50
  balance: 0.0
model:
  readout: last
trainer:
  max_epochs: 25
split:
  by_group: false
  test: 0.15
  validation: 0.176 # 15% of all
