"""Finds the objects' size by showing the network a few busy windows, and zooming until it is sure."""

from collections.abc import Callable

import numpy as np

from zoo.processing.fields import FOREGROUND, SIZE, SIZE_UNIT_PX
from zoo.processing.intensity import Levels, compress, resize

_WINDOW_PX = 128
_FIRST_SCALES = (1 / 2, 1, 1 / 8)  # tried in turn until something is seen
_TRUSTED_PX = (10.0, 30.0)
_MOST_PROBES = 4
_LEAST_FOREGROUND_PX = 12


def find_diameter(
    stack: np.ndarray, levels: Levels, network: Callable[[np.ndarray], np.ndarray]
) -> float | None:
    """The typical diameter in a (Z, Y, X) stack, in its pixels, or None if no object is seen."""
    untried, diameter = list(_FIRST_SCALES), None
    scale = untried.pop(0)
    for _ in range(_MOST_PROBES):
        fields = network(_busiest_windows(stack, levels, scale))
        sizes = fields[:, SIZE][fields[:, FOREGROUND] > 0]
        if len(sizes) >= _LEAST_FOREGROUND_PX:
            seen_px = SIZE_UNIT_PX * 2 ** float(np.median(sizes))
            diameter = seen_px / scale
            if seen_px < _TRUSTED_PX[1] and (seen_px > _TRUSTED_PX[0] or scale >= 1):
                break
            scale = SIZE_UNIT_PX / diameter
        elif diameter is None and untried:
            scale = untried.pop(0)
        else:
            break
    return diameter


def _busiest_windows(stack: np.ndarray, levels: Levels, scale: float) -> np.ndarray:
    """A (N, 1, Y, X) batch of the windows whose brightness varies most."""
    planes, *extent = stack.shape
    rows, columns = (max(1, round(side * scale / _WINDOW_PX)) for side in extent)
    height, width = extent[0] // rows, extent[1] // columns
    step = max(1, min(height, width) // 24)

    def window(index: int) -> np.ndarray:
        plane, row, column = np.unravel_index(index, (planes, rows, columns))
        return stack[plane, row * height : (row + 1) * height, column * width : (column + 1) * width]

    total = planes * rows * columns
    contrast = [levels.normalise(window(i)[::step, ::step]).clip(0, 1).std() for i in range(total)]
    chosen = np.argsort(contrast)[::-1][: np.clip(total // 8, 2, 8)]
    shape = (max(1, round(height * scale)), max(1, round(width * scale)))
    return np.stack([compress(resize(levels.normalise(window(i)), shape)) for i in chosen])[:, None]
