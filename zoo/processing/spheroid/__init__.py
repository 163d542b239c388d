"""Segmentation of spheroids in an image of a well: U-Net inference, and its post-processing."""
