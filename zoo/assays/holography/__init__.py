"""Holographic cytometry: dry mass and shape, from holograms or phase maps."""
