"""A reader for each format of recording."""
