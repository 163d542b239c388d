"""A flow cytometer's FCS files: compensated events, their gates and populations."""
