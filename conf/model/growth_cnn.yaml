_target_: zoo.models.growth_cnn.GrowthCnn
width: 16
linear_path: true
