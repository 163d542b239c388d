_target_: zoo.models.morphology_cnn.MorphologyCnn
widths: [16, 32, 64, 64, 64]
dense_size: 512
dropout: 0.2
backbone: null # a timm model in place of the convolutions, such as resnet18
pretrained: false # download the backbone's weights
