"""Redraws each object's outline from its bounding box, in a close-up of its own.

So an outline does not depend on the image's size or on other objects, and the time follows their number.
"""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import binary_dilation, find_objects

from zoo.processing.borders import Window, content_window
from zoo.processing.instances.patches import main_patch

Outline = Callable[[np.ndarray, Window], np.ndarray]
"""From a crop and a box in it to logits of the crop's shape, which are positive on the box's object."""

MARGIN_SHARE, MARGIN_PX = 0.6, 2
"""Around a box, the first as a share of its longer side."""
LEAST_IOU = 0.6
"""Of a redrawn outline with the object's own. Below it, they are not of the same thing."""


def refine_labels(
    labels: np.ndarray, image: np.ndarray, outline: Outline, level_set: np.ndarray | None = None
) -> np.ndarray:
    """The same objects under the same numbers, with new outlines where those are plausible.

    Args:
        labels: (Y, X), with 0 for background.
        image: The grey plane in which they were found.
        outline: Draws one object.
        level_set: A map that is 0 on the outlines, for sub-pixel contours. It is updated in place.
    """
    is_edge, refined, redrawn = np.ones(labels.shape, bool), labels.copy(), []
    is_edge[content_window(image)][1:-1, 1:-1] = False
    for number, box in enumerate(find_objects(labels), 1):
        if box is None:
            continue
        window, seed = surround(box, labels.shape)
        own, logits = labels[window] == number, outline(image[window], seed)
        if _is_plausible(mask := main_patch(logits > 0, own), own, is_edge[window]):
            refined[window][own & ~mask] = 0
            redrawn.append((number, window, mask, logits))
    # All have shrunk before any grows, and none takes what another still holds.
    for number, window, mask, logits in redrawn:
        own = refined[window] == number
        is_free = own | (refined[window] == 0)
        own |= main_patch(mask & is_free, own) & is_free
        refined[window][own] = number
        if level_set is not None:
            near = is_free & binary_dilation(own | (labels[window] == number), np.ones((3, 3)))
            level_set[window][near] = (np.where(own, 1, -1) * np.abs(logits) / np.abs(logits).max())[near]
    return refined


def surround(box: Window, shape: tuple[int, ...]) -> tuple[Window, Window]:
    """A window about ``box`` in an image of this shape, and the box's place in that window."""
    margin = int(MARGIN_SHARE * max(side.stop - side.start for side in box)) + MARGIN_PX
    (rows, columns), (height, width) = box, shape
    top, left = max(rows.start - margin, 0), max(columns.start - margin, 0)
    return (
        np.s_[top : min(rows.stop + margin, height), left : min(columns.stop + margin, width)],
        np.s_[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left],
    )


def _is_plausible(mask: np.ndarray, own: np.ndarray, is_edge: np.ndarray) -> bool:
    """An object that the image's edge cuts must stay cut, and a whole one whole, as assays drop the first."""
    is_alike = np.count_nonzero(mask & own) >= LEAST_IOU * np.count_nonzero(mask | own)
    return bool(is_alike and mask[is_edge].any() == own[is_edge].any())
