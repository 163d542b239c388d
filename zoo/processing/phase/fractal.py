"""The 13 fractal features: box-counting dimension and gliding-box lacunarity, in boxes of 1 to 128 pixels."""

from typing import NamedTuple

import cv2
import numpy as np

from zoo.compiled import compiled

CANVAS_PX = 256
STEEP_SHARE = 0.3
BOXES_PX = 2 ** np.arange(8)


class FractalMaps(NamedTuple):
    """Each is CANVAS_PX square, with the cell in the middle, since box counts move with its place."""

    phase: np.ndarray
    support: np.ndarray
    gradient: np.ndarray
    holes: np.ndarray


class Fit(NamedTuple):
    """A straight line through log(value) against log(box)."""

    slope: float
    r_squared: float
    residual: float


def fractal_maps(phase: np.ndarray, cell: np.ndarray) -> FractalMaps:
    """From a cell's bounding box. A cell too large for the canvas is shrunk to fit."""
    if (scale := (CANVAS_PX - 2) / max(cell.shape)) < 1:
        size = [max(1, round(side * scale)) for side in cell.shape[::-1]]
        cell = cv2.resize(cell.astype(np.float32), size, interpolation=cv2.INTER_AREA) > 0.25
        phase = cv2.resize(phase, size, interpolation=cv2.INTER_AREA) * cell
    top, left = ((CANVAS_PX - side) // 2 for side in cell.shape)
    box = np.s_[top : top + cell.shape[0], left : left + cell.shape[1]]
    canvas, support = np.zeros((CANVAS_PX,) * 2, np.float32), np.zeros((CANVAS_PX,) * 2, bool)
    canvas[box], support[box] = phase, cell
    gradient: np.ndarray = cv2.magnitude(cv2.Sobel(canvas, -1, 1, 0), cv2.Sobel(canvas, -1, 0, 1))
    gradient /= gradient.max() or 1
    return FractalMaps(canvas, support, gradient, support & (gradient > STEEP_SHARE))


def fractal_features(maps: FractalMaps) -> tuple[float, ...]:
    """In the order of ``names.FRACTAL``."""
    corners = find_vertices(maps.holes)
    count, gaps = fit_box_statistics(maps.holes)
    support_count, support_gaps = fit_box_statistics(maps.support)
    corner_gaps = fit_box_statistics(corners)[1]
    support_corner_gaps = fit_box_statistics(find_vertices(maps.support))[1]
    area = np.count_nonzero(maps.support)
    return (
        *(-count.slope, gaps.slope, np.count_nonzero(maps.holes) / area, gaps.r_squared),
        *(np.count_nonzero(corners) / area, corner_gaps.slope, corner_gaps.r_squared),
        support_count.slope - count.slope,
        gaps.slope - support_gaps.slope,
        corner_gaps.slope - support_corner_gaps.slope,
        *(count.residual, gaps.residual, corner_gaps.residual),
    )


def find_vertices(mask: np.ndarray) -> np.ndarray:
    """The pixels that lack a neighbour above or below, and one to the left or right: a square has four."""
    corners = mask.copy()
    corners[1:-1] &= ~(mask[:-2] & mask[2:])
    corners[:, 1:-1] &= ~(mask[:, :-2] & mask[:, 2:])
    return corners


def fit_box_statistics(mask: np.ndarray) -> tuple[Fit, Fit]:
    """Power-law fits to the box counts on a grid, and to the gliding-box lacunarity."""
    pixels = mask.view(np.uint8)
    counts, lacunarities = np.ones((2, len(BOXES_PX)))
    if mask.any():
        sums, bounds = cv2.integral(pixels), cv2.boundingRect(pixels)
        counts, lacunarities = np.array([_box_statistics(sums, box, *bounds) for box in BOXES_PX.tolist()]).T
    return _fit_power_law(counts), _fit_power_law(lacunarities)


def _fit_power_law(values: np.ndarray) -> Fit:
    x, y = np.log(BOXES_PX), np.log(values)
    x, y = x - x.sum() / len(x), y - y.sum() / len(y)
    slope = x @ y / (x @ x)
    unexplained = (y - slope * x) @ (y - slope * x)
    return Fit(slope, 1 - unexplained / (y @ y or 1), (unexplained / len(x)) ** 0.5)


@compiled()
def _box_statistics(
    sums: np.ndarray, box: int, left: int, top: int, width: int, height: int
) -> tuple[int, float]:
    """Box count and lacunarity, from the integral image ``sums``. Boxes beyond the bounds are empty."""
    places = len(sums) - box
    start, stop = max(0, left - box + 1), min(places, left + width)
    occupied, total, squares = 0, 0.0, 0.0
    for row in range(max(0, top - box + 1), min(places, top + height)):
        above, below = sums[row, start:], sums[row + box, start:]
        far_above, far_below = above[box:], below[box:]
        row_total, row_squares = 0, 0
        for column in range(stop - start):
            mass = far_below[column] - below[column] - far_above[column] + above[column]
            row_total += mass
            row_squares += mass * mass
        total, squares = total + row_total, squares + row_squares
        if row % box == 0:
            for column in range(-start % box, stop - start, box):
                occupied += far_below[column] - below[column] > far_above[column] - above[column]
    return occupied, squares * places * places / (total * total)
