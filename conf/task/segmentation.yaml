_target_: zoo.tasks.segmentation.Segmentation
