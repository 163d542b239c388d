"""The ring around each nucleus, which samples its cytoplasm."""

import cv2
import numpy as np

from zoo.processing.measurements.regions import Regions

# In diameters of the nucleus. The gap clears its blurred edge, and the ring stays within most cells.
GAP, WIDTH = 0.08, 0.2
LEAST_GAP_PX, LEAST_WIDTH_PX = 1.0, 2.0


def find_rings(
    labels: np.ndarray, diameters_px: np.ndarray, width_px: float | None = None
) -> tuple[Regions, np.ndarray]:
    """Rings that end half way to any neighbour.

    In a stack they lie in the nucleus's own planes, and never right above or below a nucleus, whose
    light spreads furthest along z.

    Args:
        labels: (Z, Y, X), numbered from 1. Those past the last diameter are neighbours without a ring.
        diameters_px: Of each nucleus.
        width_px: One width for all rings, in place of a share of each diameter.

    Returns:
        The rings, and which of their pixels lie in the outer half.
    """
    gaps = np.maximum(LEAST_GAP_PX, GAP * diameters_px)
    widths = np.maximum(LEAST_WIDTH_PX, WIDTH * diameters_px) if width_px is None else width_px
    parts = [_find_nearest(labels, plane, (gaps + widths).max()) for plane in range(len(labels))]
    index, owner, distance = map(np.concatenate, zip(*parts, strict=True))
    nearby, is_own = Regions(index, owner, len(gaps)), owner < len(gaps)
    nearby = nearby.select(is_own)
    depth = (distance[is_own] - gaps[nearby.owner]) / np.broadcast_to(widths, len(gaps))[nearby.owner]
    is_ring = (depth > 0) & (depth <= 1)
    return nearby.select(is_ring), depth[is_ring] > 0.5


def _find_nearest(labels: np.ndarray, plane: int, reach_px: float) -> tuple[np.ndarray, ...]:
    """The free pixels of a plane that are near a nucleus, with that nucleus and its distance."""
    is_free = labels[plane] == 0
    # Each pixel of a nucleus is numbered, row by row from 1, and hands its number on.
    distance, source = cv2.distanceTransformWithLabels(
        is_free.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_PIXEL
    )
    index = np.flatnonzero(is_free & (distance <= reach_px))
    for other in labels[max(0, plane - 1) : plane + 2]:
        index = index[other.take(index) == 0]
    owner = labels[plane][~is_free][source.take(index) - 1] - 1
    return index + plane * is_free.size, owner, distance.take(index)
