"""Ground truth for segmentation: masks, VIA, COCO and ROIs."""
