"""Connected patches of a mask."""

import cv2
import numpy as np

_CONVEX = 0.975  # of the convex hull's area


def main_patch(mask: np.ndarray, seed: np.ndarray | tuple[slice, slice]) -> np.ndarray:
    """The patch that holds most of ``seed``, a mask or a window, with its holes filled. It may be empty."""
    count, patches = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    filled = np.zeros(mask.shape, np.uint8)
    if (overlaps := np.bincount(patches[seed].ravel(), minlength=count)[1:]).any():
        patch = (patches == overlaps.argmax() + 1).view(np.uint8)
        contours, _ = cv2.findContours(patch, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(filled, contours, -1, (1,), cv2.FILLED)
    return filled.view(bool)


def is_convex(patch: np.ndarray) -> bool:
    """Whether ``patch``, a mask of one piece, has no waist or bay."""
    (contour,), _ = cv2.findContours(patch.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.contourArea(contour) > _CONVEX * cv2.contourArea(cv2.convexHull(contour))
