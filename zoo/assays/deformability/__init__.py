"""Deformability cytometry: cells squeezed through an undulating channel."""
