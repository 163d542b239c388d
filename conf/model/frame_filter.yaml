_target_: zoo.models.frame_filter.FrameFilter
widths: [16, 16, 32]
