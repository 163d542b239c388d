"""Four-slit scatter cytometry: from a photodiode's trace to each cell's scatter, place and speed."""
