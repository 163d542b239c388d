"""One module for each family of image files. Each has `list_stacks(path, resources)`."""
