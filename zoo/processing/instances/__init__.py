"""Instance segmentation: normalisation, flow fields, and the way from these to labels."""
