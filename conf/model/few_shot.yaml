_target_: zoo.models.few_shot.FewShotClassifier
alpha: 0.7 # regularises the linear discriminant
backbone: null # timm/NAME or its folder: a frozen network whose embedding votes too
most_samples: 5000 # to train on; null for all
