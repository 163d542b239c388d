"""Random training crops for segmenters."""
