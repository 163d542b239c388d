"""Measurements of the cell in the middle of a crop, for any stain and any orientation."""
