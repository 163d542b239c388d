_target_: albumentations.Compose
transforms:
  - _target_: albumentations.D4
  - _target_: albumentations.Affine
    rotate: [-45, 45]
    translate_percent: [-0.05, 0.05]
    border_mode: 1 # repeats the edge
    p: 0.7
