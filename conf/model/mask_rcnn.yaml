_target_: zoo.models.mask_rcnn.MaskRcnn
backbone: resnet18 # any timm model with features at strides 4 to 32
pretrained: false # download the backbone's weights
width: 64
mask_px: 28
anchors_px: [16, 32, 64, 128]
most_objects: 400 # in one tile
