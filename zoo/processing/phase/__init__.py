"""Quantitative phase maps: their background, their cells' outlines, and the 37 features."""
