# @package _global_
augmentation:
  _target_: albumentations.Compose
  transforms:
    - _target_: albumentations.D4
    - _target_: albumentations.Affine
      rotate: [-45, 45]
      translate_percent: [-0.05, 0.05]
      interpolation: 2 # cubic, which keeps the fine texture
      border_mode: 1 # repeats the edge
      p: 0.7

task:
  average_views: true
