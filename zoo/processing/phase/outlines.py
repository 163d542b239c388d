"""Where a cell ends. One rule for every route, so that areas and masses compare."""

import cv2
import numpy as np

from zoo.processing.patches import main_patch
from zoo.processing.phase.background import flatten, noise_rad

EDGE_SHARE = 0.1
"""Of a cell's peak phase."""
FAINTEST_RAD = 0.25
_EDGE_IN_NOISE = 2.0
PEAK_IN_NOISE = 5.0


def outline(phase: np.ndarray, seed: np.ndarray, territory: np.ndarray, noise: float) -> np.ndarray:
    """The patch of ``territory`` above the edge's level that holds most of ``seed``; empty if too faint."""
    if (peak := peak_of(phase[seed])) < max(FAINTEST_RAD, PEAK_IN_NOISE * noise):
        return np.zeros_like(seed)
    return main_patch(territory & (phase > max(EDGE_SHARE * peak, _EDGE_IN_NOISE * noise)), seed)


def peak_of(values: np.ndarray) -> float:
    """The 98th percentile, which no single granule sets."""
    return np.partition(values, rank := int(0.98 * len(values)))[rank]


def given_outline(phase: np.ndarray) -> np.ndarray | None:
    """The cell of a crop whose surroundings were set to zero, or None for any other map."""
    inside = phase != 0
    rim = np.concatenate([inside[0], inside[-1], inside[:, 0], inside[:, -1]])
    if rim.mean() > 0.25 or not inside.any():
        return None
    cell = main_patch(inside, inside)
    return cell if (cell & inside).sum() > 0.9 * inside.sum() else None


def cell_of_crop(phase: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The flattened phase and the outline of a crop's one cell; None if it has none, or several alike."""
    phase = np.nan_to_num(phase.astype(np.float32), posinf=0, neginf=0)
    if (given := given_outline(phase)) is not None:
        return phase, given
    phase = flatten(phase)
    smooth = cv2.GaussianBlur(phase, (0, 0), 2)
    bright = smooth > smooth.max() / 3
    if not bright.any():
        return None
    cell = outline(phase, main_patch(bright, bright), np.ones_like(bright), noise_rad(phase))
    return (phase, cell) if (cell & bright).sum() > 0.6 * bright.sum() else None
