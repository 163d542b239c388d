"""``crops=true``, by which an image assay cuts out each cell."""

import math
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from zoo.io.crop_store import Crop
from zoo.settings import setting

CONTEXT = 1.5
"""A crop's side over the cell's longer one."""
_LEAST_SIDE_PX = 8


def crops_setting() -> Any:
    return setting(False, "write each cell's picture to crops/, to train a classifier on")


def cut_crop(
    image: np.ndarray, mask: np.ndarray, corner: tuple[int, int] = (0, 0), context: float = CONTEXT
) -> Crop:
    """A square around one cell. It depends on no other cell's size, so every run cuts a cell alike.

    Args:
        image: (C, Y, X), or (C, Z, Y, X) for a maximum projection.
        mask: The cell's pixels.
        corner: The top and left of ``mask`` in the image.
        context: The square's side over the cell's longer one.
    """
    pixels = np.argwhere(mask) + corner
    first, end = pixels.min(axis=0), pixels.max(axis=0) + 1
    side = max(_LEAST_SIDE_PX, 2 * math.ceil(context * (end - first).max() / 2))
    top, left = (first + end - side) // 2
    own = np.zeros((side, side), bool)
    own[*(pixels - (top, left)).T] = True
    patch = image[..., max(top, 0) : top + side, max(left, 0) : left + side]
    patch = patch.max(axis=1) if patch.ndim == 4 else patch
    seen = np.s_[max(-top, 0) : max(-top, 0) + patch.shape[1], max(-left, 0) : max(-left, 0) + patch.shape[2]]
    square = np.zeros((len(image), side, side), image.dtype)
    square[:, *seen] = patch
    is_known = np.zeros_like(own)
    is_known[seen] = np.isfinite(patch).all(axis=0)
    if not is_known.all() and is_known.any():  # beyond the image's edge lies more of the background
        around = is_known & ~own if (is_known & ~own).any() else is_known
        square[:, ~is_known] = np.quantile(square[:, around], 0.5, axis=1, method="lower")[:, None]
    return Crop(square, own)


def cut_crops(
    image: np.ndarray, labels: np.ndarray, ids: Collection[int], context: float = CONTEXT
) -> Iterator[tuple[int, Crop]]:
    """Each of ``ids`` with its crop, from (C, Y, X) or (C, Z, Y, X). A stack's cell has its own planes."""
    from scipy.ndimage import find_objects

    boxes = find_objects(labels)
    for number in ids:
        *planes, rows, columns = box = boxes[number - 1]
        mask = labels[box] == number
        mask = mask.any(axis=0) if planes else mask
        yield number, cut_crop(image[:, *planes], mask, (rows.start, columns.start), context)
