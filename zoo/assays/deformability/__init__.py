"""Deformability cytometry: cells squeezed through a channel, in videos or RT-DC files."""
