"""Outlines the spheroids in pictures of wells."""

from typing import Any, ClassVar

import numpy as np

from zoo.pretrained.segmenter import NARROWEST_IMAGE_PX, Segmenter
from zoo.processing.silhouettes import Silhouette, find_silhouettes, paint


class WellSegmenter(Segmenter):
    """``predict`` gives a label image in which the largest spheroid is 1. It has no use for a diameter."""

    defaults: ClassVar[dict[str, Any]] = {}
    candidates: ClassVar[dict[str, tuple[Any, ...]]] = {}

    def predict_planes(self, stack: np.ndarray, diameter_px: float | None = None) -> np.ndarray:
        return np.stack([paint(self.silhouettes(plane), plane.shape) for plane in stack])

    def silhouettes(self, plane: np.ndarray) -> list[Silhouette]:
        if min(plane.shape) < NARROWEST_IMAGE_PX:
            return []
        if plane.dtype not in (np.uint8, np.uint16):
            plane = plane.astype(np.float32)
            is_known = np.isfinite(plane)
            if not is_known.all():
                plane[~is_known] = np.median(plane[is_known]) if is_known.any() else 0
        return find_silhouettes(plane, self.runtime) if plane.min() < plane.max() else []
