"""The lamella of a spread cell, which lies below the usual threshold but may hold half of its mass."""

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt, find_objects

from zoo.processing.instances.patches import main_patch
from zoo.processing.phase.cell_mask import PEAK_IN_NOISE

_THINNEST_RAD = 0.06
_LEAST_MASS_SHARE = 0.1


def extend_labels(phase: np.ndarray, labels: np.ndarray, noise: float) -> np.ndarray:
    """``labels``, expanded over the connected phase above ``noise``: each pixel takes the nearest label."""
    is_clear = (cv2.blur(phase, (3, 3)) > _edge_level(noise)) | (labels > 0)
    patches, extents = cv2.connectedComponents(is_clear.view(np.uint8))[1], labels.copy()
    for number, box in enumerate(find_objects(patches), start=1):
        patch = patches[box] == number
        own = labels[box] * patch
        masses = np.bincount(own[patch], phase[box][patch])
        if masses[0] > _LEAST_MASS_SHARE * masses[1:][masses[1:] > 0].min(initial=np.inf):
            nearest = distance_transform_edt(own == 0, return_distances=False, return_indices=True)
            extents[box][patch] = own[tuple(nearest)][patch]
    return extents


def include_lamella(phase: np.ndarray, cell: np.ndarray, extent: np.ndarray, noise: float) -> np.ndarray:
    """The mask ``cell``, widened within ``extent`` if that adds over a tenth to its mass."""
    whole = main_patch(cell | extent & (phase > _edge_level(noise)), cell)
    return whole if phase[whole].sum() > (1 + _LEAST_MASS_SHARE) * phase[cell].sum() else cell


def _edge_level(noise: float) -> float:
    return max(_THINNEST_RAD, PEAK_IN_NOISE * noise)
