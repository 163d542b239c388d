defaults:
  - images
  - _self_

_target_: zoo.datamodules.descriptors.DescriptorData
size_px: null # at which cells are measured; by default the pictures' own size, up to 96
intensity: auto # above_background keeps each channel's level as a measurement, and relative leaves it out
backbone: ${oc.select:model.backbone,null}
balance: 1.0 # for models other than few_shot, which always weighs classes alike
