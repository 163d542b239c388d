_target_: zoo.models.morphology_cnn.MorphologyCnn
widths: [16, 32, 64, 64, 64]
pooled_layers: [0, 1, 2] # the convolutions after which the picture is halved
pool_first: true # before batch normalisation and ReLU, which then have a quarter of the work
dense_size: 512
dropout: 0.2
backbone: null # a timm model in place of the convolutions, such as resnet18
pretrained: false # download the backbone's weights
