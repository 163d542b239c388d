"""Corrects the mask of a fluorescent optical section whose stain, or light, reaches only its rim."""

import math

import cv2
import numpy as np

from zoo.processing.instances.patches import main_patch

_RIM, _CORE = 0.15, 0.5  # depths below the outline, as shares of the radius
_BRIGHTEST_CORE = 0.5  # of the rim's glow
_GRAIN = 0.015  # of the radius


def extend_to_rim(image: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Grows a hollow section's mask to the half maximum of its rim's intensity. Any other mask is kept.

    Args:
        image: A grey plane with a dark background.
        inside: A mask of the same shape, whose outline lies somewhere in the rim.
    """
    radius = math.sqrt(np.count_nonzero(inside) / math.pi)
    depth = cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 3) / radius
    rim, core = inside & (depth < _RIM), depth > _CORE
    if inside.all() or not (rim.any() and core.any()):
        return inside
    glow = image.astype(np.float32) - np.median(image[~inside])
    level = glow[rim].mean()
    if level <= max(glow[core].mean() / _BRIGHTEST_CORE, 0):
        return inside
    return main_patch(inside | (cv2.GaussianBlur(glow, (0, 0), _GRAIN * radius) > level / 2), inside)
