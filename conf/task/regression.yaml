_target_: zoo.tasks.regression.Regression
average_views: false # of an image, turned and mirrored; four times the work to predict
