"""Counting nuclei in fluorescence images and stacks."""
