"""Quantitative phase maps: unwrapping, background correction, cell masks, and the 37 features."""
