"""The classical recipe in Fiji: Li's threshold, a watershed, and a smallest area."""

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_li
from skimage.measure import label
from skimage.morphology import local_maxima, reconstruction
from skimage.segmentation import watershed

from zoo.io.image_formats.masks import relabel_sequentially

MIN_AREA_PX = 20
# Fiji's watershed joins two maxima of the distance map unless the saddle between them is this deep.
_TOLERANCE_PX = 0.5


def threshold_nuclei(image: np.ndarray, min_area_px: int = MIN_AREA_PX) -> np.ndarray:
    """Label the bright objects of a (Y, X) image, or of each plane of a stack, as int32.

    A stack has one threshold, so that its empty planes stay empty.
    """
    foreground = image > threshold_li(image)
    labels = np.empty(image.shape, np.int32)
    for plane in np.ndindex(image.shape[:-2]):
        labels[plane] = _split_particles(foreground[plane], min_area_px)
    return labels


def _split_particles(foreground: np.ndarray, min_area_px: int) -> np.ndarray:
    distance = ndimage.distance_transform_edt(foreground)
    summits = local_maxima(reconstruction(distance - _TOLERANCE_PX, distance))
    labels = watershed(-distance, label(summits & foreground), mask=foreground)
    labels[np.bincount(labels.ravel())[labels] < min_area_px] = 0
    return relabel_sequentially(labels)
