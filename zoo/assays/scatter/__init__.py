"""Scatter cytometry: a flow cytometer's FCS files, or a four-slit cytometer's traces."""
