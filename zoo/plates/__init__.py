"""Plates, wells, treatments and dose-response curves, for any assay."""
