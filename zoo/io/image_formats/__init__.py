"""A reader for each format of microscope file."""
