"""Instruments' folders: files assembled into plates, wells and fields by their names and headers."""
