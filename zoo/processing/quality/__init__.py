"""Quality control: whether to trust what a segmenter found in an image."""
