"""Measurements of labelled objects in fluorescence images, in 2D and 3D."""
