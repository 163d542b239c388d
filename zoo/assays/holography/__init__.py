"""Holographic cytometry: from off-axis holograms to the features of each cell."""
