"""Splits touching round objects at the saddles of their distance transform."""

import cv2
import numpy as np

_WIDEST_NECK = 0.8  # of the smaller body's width; spheroids that have fused further are one
_SMALLEST_BODY = 0.35  # of the largest one's width; less is a bud
_CONVEX = 0.97  # solidity
_WORKING_PX = 128
_LEVELS = 24


def split_at_necks(mask: np.ndarray) -> list[np.ndarray]:
    """A mask for each body of the one patch in ``mask``."""
    step = max(1, max(mask.shape) // _WORKING_PX)
    small = np.pad(mask[::step, ::step], 1).view(np.uint8)
    if not small.any() or small.sum() > _CONVEX * cv2.contourArea(cv2.convexHull(cv2.findNonZero(small))):
        return [mask]
    discs = _find_discs(cv2.distanceTransform(small, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1])
    if len(discs) < 2:
        return [mask]
    rows, columns = np.ogrid[: mask.shape[0], : mask.shape[1]]
    # A power diagram puts the cut through the points where two circles cross.
    owners = np.argmin([(rows - y) ** 2 + (columns - x) ** 2 - r**2 for y, x, r in step * discs], axis=0)
    return [mask & (owners == number) for number in range(len(discs))]


def _find_discs(depth: np.ndarray) -> np.ndarray:
    """Rows of y, x and radius: each maximum of a distance map that a saddle parts from all higher ones."""
    deepest = float(depth.max())
    summits = set()
    for level in np.linspace(0, _WIDEST_NECK * deepest, _LEVELS):
        count, patches = cv2.connectedComponents((depth > level).view(np.uint8))
        for number in range(1, count):
            summit = int((depth * (patches == number)).argmax())
            if depth.flat[summit] >= max(level / _WIDEST_NECK, _SMALLEST_BODY * deepest):
                summits.add(summit)
    places = sorted(summits)
    return np.column_stack([*np.unravel_index(places, depth.shape), depth.flat[places]])
