_target_: zoo.tasks.silhouettes.Silhouettes
