# @package _global_
# The paper starts from COCO weights; this starts from the backbone's ImageNet weights, which it downloads.
model:
  pretrained: true
  mask_px: 56
task:
  heads_epochs: 20
  deep_epochs: 50
trainer:
  max_epochs: 120
scheduler: null # so the rate falls to a tenth once the heads are trained
