# @package _global_
# What differs from day to day. Whole batches are changed at once, on the device that trains.
augmentation:
  _target_: zoo.tasks.jitter.Jitter
  rotation_chance: 0.7 # of a turn by any angle; the other pictures are only mirrored and given quarter turns
  shift: 0.05 # of the picture's side
  blur_chance: 0.3
  blur_px: 1.1 # the largest sigma
  noise_chance: 0.3
  noise: 0.25 # the largest sigma, as a share of the picture's contrast

task:
  average_views: true
