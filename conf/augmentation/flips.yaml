# @package _global_
# The eight flips and quarter turns. Geometric transforms keep values such as phase in radians as they are.
augmentation:
  _target_: albumentations.Compose
  transforms:
    - _target_: albumentations.D4

task:
  average_views: true
