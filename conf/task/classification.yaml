_target_: zoo.tasks.classification.Classification
label_smoothing: 0.0
