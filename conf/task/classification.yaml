_target_: zoo.tasks.classification.Classification
label_smoothing: 0.0
average_views: false # of an image, turned and mirrored; four times the work to predict
