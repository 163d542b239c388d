_target_: zoo.tasks.detection.Detection
heads_epochs: 0 # first the heads alone
deep_epochs: 0 # then also the backbone from level 4 on; then everything
