"""The classical recipe in Fiji: Li's threshold, a watershed, and a smallest area."""

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_li
from skimage.measure import label
from skimage.morphology import local_maxima, reconstruction
from skimage.segmentation import relabel_sequential, watershed

# Fiji's watershed joins two maxima of the distance map unless the saddle between them is this deep.
_TOLERANCE_PX = 0.5


def threshold_nuclei(image: np.ndarray, min_area_px: int = 20) -> np.ndarray:
    """Label the bright objects of a (Y, X) image, as int32."""
    foreground = image > threshold_li(image)
    distance = ndimage.distance_transform_edt(foreground)
    summits = local_maxima(reconstruction(distance - _TOLERANCE_PX, distance))
    labels = watershed(-distance, label(summits & foreground), mask=foreground)
    labels[np.bincount(labels.ravel())[labels] < min_area_px] = 0
    return relabel_sequential(labels)[0].astype(np.int32)
