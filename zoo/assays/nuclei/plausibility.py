"""Quality control of the channel: a nuclear stain leaves little signal outside the segmented objects."""

import cv2
import numpy as np

from zoo.processing.borders import content_window
from zoo.processing.instances.flow_targets import typical_diameter
from zoo.processing.instances.inference import resize_labels
from zoo.processing.instances.intensity import resize

MOST_STRAY_LIGHT = 1 / 3
"""Nuclear stains have had up to 0.12, and empty, mottled fields 20 or more."""

_DIAMETER_PX = 10  # to which the objects are downsampled
_LONGEST_SIDE_PX = 2048
_LEAST_SIDE_PX = 128  # or one huge object would swallow its surroundings
_TOP_HAT_DIAMETERS = 4
_MARGIN_KERNEL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


def measure_stray_light(stain: np.ndarray, labels: np.ndarray) -> float:
    """After a top-hat filter, the area outside all objects that is over half as bright, over their area.

    Args:
        stain: A (Z, Y, X) stack. The plane with the most labelled pixels is measured, or its middle.
        labels: Its objects, which may be brighter or darker than their background.
    """
    window = tuple(map(_find_middle, content_window(stain)))
    busiest = np.count_nonzero(labels[:, *window], axis=(1, 2)).argmax()
    plane, labels = stain[busiest][window], labels[busiest][window]
    if not (diameter_px := typical_diameter(labels)):
        return 0.0
    scale = min(1, max(_DIAMETER_PX / diameter_px, _LEAST_SIDE_PX / max(labels.shape)))
    shape = tuple(max(1, round(side * scale)) for side in labels.shape)
    plane = np.nan_to_num(plane.astype(np.float32))
    plane, inside = cv2.blur(resize(plane, shape), (2, 2)), resize_labels(labels, shape) > 0
    outside = cv2.dilate(inside.view(np.uint8), _MARGIN_KERNEL) == 0
    if not (outside.any() and inside.any()):
        return 0.0
    if np.median(plane[inside]) < np.median(plane[outside]):
        plane = -plane
    reach = round(_TOP_HAT_DIAMETERS * max(diameter_px * scale, _DIAMETER_PX)) | 1
    light = cv2.morphologyEx(plane, cv2.MORPH_TOPHAT, np.ones((reach, reach), np.uint8))
    floor = np.quantile(light[outside], 0.1)
    level = (floor + np.median(light[inside])) / 2
    return float((light[outside] > level).sum() / inside.sum())


def _find_middle(span: slice) -> slice:
    spare = max(0, span.stop - span.start - _LONGEST_SIDE_PX) // 2
    return slice(span.start + spare, span.stop - spare)
