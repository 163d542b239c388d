"""The 37 features of one cell's phase map."""

import math

import cv2
import numpy as np

from zoo.processing.phase.fractal import fractal_features, fractal_maps

REFRACTION_UM3_PG = 0.2
LEVELS = 64
SMALLEST_AREA_PX = 16


def pg_per_rad(pixel_size_um: float, wavelength_nm: float, refraction: float = REFRACTION_UM3_PG) -> float:
    """The dry mass that one radian in one pixel stands for."""
    return wavelength_nm / 1000 / (2 * math.pi * refraction) * pixel_size_um**2


def measure(
    phase: np.ndarray, cell: np.ndarray, pixel_size: float = 1, mass_per_rad: float = 1
) -> np.ndarray:
    """The values of ``names.FEATURES`` for the pixels of the mask ``cell``. The defaults leave pixels."""
    phase, cell = crop_to_cell(phase, cell)
    values = phase[cell].astype(np.float64)
    lowest, span = values.min(), np.ptp(values)
    scaled = ((phase - lowest) * (LEVELS / (span or 1))).clip(0, LEVELS - 1)
    levels = np.where(cell, scaled, -1).astype(np.int8)
    shares = np.bincount(levels[cell]) / len(values)
    used = shares[shares > 0]
    mean, sd = values.mean(), values.std()
    scores = (values - mean) / (sd or 1)
    squares = scores * scores
    ranks = np.array([0.25, 0.5, 0.75]) * (len(values) - 1)
    q1, median, q3 = np.interp(ranks, np.arange(len(values)), np.sort(values))
    mode = lowest + (shares.argmax() + 0.5) * span / LEVELS
    return np.array(
        [
            *(mean, sd, lowest + span, median, mode, q1, q3),
            *((squares * scores).mean(), (squares * squares).mean(), -used @ np.log2(used)),
            values.sum() * mass_per_rad,
            *_measure_shape(phase, cell, pixel_size),
            *_measure_glcm(levels),
            *fractal_features(fractal_maps(phase, cell)),
        ]
    )


def crop_to_cell(phase: np.ndarray, cell: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cell's bounding box, with zero phase outside the cell."""
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(cell).view(np.uint8))
    box = np.s_[top : top + height, left : left + width]
    return np.where(cell[box], phase[box], 0).astype(np.float32), np.ascontiguousarray(cell[box])


def _measure_shape(phase: np.ndarray, cell: np.ndarray, pixel_size: float) -> tuple[float, ...]:
    moments = cv2.moments(cell.view(np.uint8), binaryImage=True)
    area = moments["m00"]
    half_sum = (moments["mu20"] + moments["mu02"]) / (2 * area)
    half_gap = math.hypot((moments["mu20"] - moments["mu02"]) / 2, moments["mu11"]) / area
    major, minor = (4 * math.sqrt(max(half_sum + sign * half_gap, 0)) for sign in (1, -1))
    mass = cv2.moments(phase.clip(0))
    offset = [mass[axis] / mass["m00"] - moments[axis] / area for axis in ("m10", "m01") if mass["m00"]]
    hull_area, feret = _measure_hull(cell)
    return (
        area * pixel_size**2,
        area / cell.size,
        area / hull_area,
        4 * math.pi * area / _crofton_perimeter(cell) ** 2,
        math.sqrt(1 - (minor / major) ** 2),
        *(length * pixel_size for length in (feret, major, minor, math.hypot(*offset))),
    )


def _measure_hull(cell: np.ndarray) -> tuple[float, float]:
    """The area of the convex hull of the pixels' edge midpoints, in pixels, and the Feret diameter."""
    rows = np.flatnonzero(cell.any(axis=1))
    first, last = cell[rows].argmax(axis=1), cell.shape[1] - 1 - cell[rows, ::-1].argmax(axis=1)
    ends = np.column_stack([np.concatenate([first, last]), np.tile(rows, 2)])
    sides = 2 * ends[:, None] + np.array([[0, 1], [0, -1], [1, 0], [-1, 0]])
    corners = cv2.convexHull(sides.reshape(-1, 2).astype(np.int32))[:, 0] / 2
    (x, y), (dx, dy) = corners.T, (np.roll(corners, -1, axis=0) - corners).T
    along = (np.arange(len(cell))[:, None] - y[dy != 0]) / dy[dy != 0]
    crossings, crossed = x[dy != 0] + along * dx[dy != 0], (along >= 0) & (along <= 1)
    left = np.ceil(crossings.min(axis=1, where=crossed, initial=np.inf) - 1e-9)
    right = np.floor(crossings.max(axis=1, where=crossed, initial=-np.inf) + 1e-9)
    return (right - left + 1).sum(), math.sqrt(((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2).max())


def _crofton_perimeter(cell: np.ndarray) -> float:
    """From how often lines in four directions cross the boundary. It is unbiased for a disc."""
    area = np.count_nonzero(cell)
    runs = [area - np.count_nonzero(here & there) for here, there in _pair_neighbours(cell)]
    return math.pi / 4 * (runs[0] + runs[1] + (runs[2] + runs[3]) / math.sqrt(2))


def _measure_glcm(levels: np.ndarray) -> tuple[float, ...]:
    """Of the grey-level co-occurrence matrix (GLCM) within the cell, at distance 1, over four directions."""
    codes = levels.astype(np.int16) + 1  # 0 is outside
    pairs = [(here * (LEVELS + 1) + there).ravel() for here, there in _pair_neighbours(codes)]
    counts = np.bincount(np.concatenate(pairs), minlength=(LEVELS + 1) ** 2).reshape(LEVELS + 1, -1)[1:, 1:]
    shares = (counts + counts.T) / max(1, 2 * counts.sum())
    level = np.arange(LEVELS)
    gaps = (level[:, None] - level) ** 2
    marginal = shares.sum(axis=0)
    variance = marginal @ (level - marginal @ level) ** 2
    contrast = (shares * gaps).sum()
    correlation = 1 - contrast / (2 * variance) if variance > 1e-12 else 1.0
    return contrast, correlation, math.sqrt((shares**2).sum()), (shares / (1 + gaps)).sum()


def _pair_neighbours(plane: np.ndarray) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    """Each pixel beside the next one down, across, and along either diagonal."""
    return (
        (plane[1:], plane[:-1]),
        (plane[:, 1:], plane[:, :-1]),
        (plane[1:, 1:], plane[:-1, :-1]),
        (plane[1:, :-1], plane[:-1, 1:]),
    )
