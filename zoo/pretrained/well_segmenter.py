"""Segments the spheroids in pictures of wells."""

from typing import Any, ClassVar

import numpy as np

from zoo.pretrained.segmenter import NARROWEST_IMAGE_PX, Segmenter
from zoo.processing.borders import content_window
from zoo.processing.spheroid.silhouettes import Silhouette, WellSegmentation, paint_labels, segment_well


class WellSegmenter(Segmenter):
    """``predict`` gives a label image in which the largest spheroid is 1. It has no use for a diameter."""

    defaults: ClassVar[dict[str, Any]] = {}
    candidates: ClassVar[dict[str, tuple[Any, ...]]] = {}

    def predict_planes(self, stack: np.ndarray, diameter_px: float | None = None) -> np.ndarray:
        return np.stack([paint_labels(self.survey(plane).spheroids, plane.shape) for plane in stack])

    def survey(self, plane: np.ndarray) -> WellSegmentation:
        """What a grey picture holds, inside any blank border."""
        rows, columns = content_window(plane)
        spheroids, is_crowded = self._survey_content(plane[rows, columns])
        moved = [
            Silhouette((_shift(down, rows.start), _shift(across, columns.start)), inside)
            for (down, across), inside in spheroids
        ]
        return WellSegmentation(moved, is_crowded)

    def _survey_content(self, plane: np.ndarray) -> WellSegmentation:
        nothing = WellSegmentation([], is_crowded=False)
        if min(plane.shape) < NARROWEST_IMAGE_PX:
            return nothing
        if plane.dtype not in (np.uint8, np.uint16):
            plane = plane.astype(np.float32)
            is_known = np.isfinite(plane)
            if not is_known.all():
                plane[~is_known] = np.median(plane[is_known]) if is_known.any() else 0
        return segment_well(plane, self.runtime) if plane.min() < plane.max() else nothing


def _shift(span: slice, by: int) -> slice:
    return slice(span.start + by, span.stop + by)
