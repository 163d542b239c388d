_target_: zoo.datamodules.wells.WellData
path: null # images/ and masks/, or images with a VIA or COCO file; by default the simulator alone
annotations: null # the VIA or COCO file, if it lies elsewhere
channel: null # counted from 1; by default the bright-field picture
group: auto
batch_size: 8
steps_per_epoch: 50
simulated_share: 0.5 # of the training views
