_target_: zoo.datamodules.segmentation.SegmentationData
path: null # images/ and masks/, Cellpose's NAME_masks files, or images with a VIA or COCO file
annotations: null # the VIA or COCO file, if it lies elsewhere
channel: null # counted from 1; by default the mean of all
budget_px: null # pixels that the checkpoint may spend on orientations of one image; by default 448 x 448
group: auto
batch_size: 8
steps_per_epoch: 50
crops:
  crop_px: 128
  diameter_px: 20 # objects are rescaled to about this; null keeps their size
  # The chance of each augmentation.
  any_size: 0.1
  crowd: 0.15
  haze: 0.12
  degrade: 0.5
  empty: 0.04
  artefacts: 0.15
  restain: 0.0
  stroma: 0.0
