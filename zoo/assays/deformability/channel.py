"""Channel registration: the axis by mirror symmetry, and the zones by template matching on the width."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

DIRT_UM = 7.0
"""What is shorter along the flow is no wall."""
LEAST_HALF_WIDTH_UM = 2.0
WIDER = 1.12
LEAST_AGREEMENT = 0.6


@dataclass(frozen=True)
class Walls:
    """Lengths are in um, from the upstream edge and the top of the picture."""

    start_um: float | None
    """The entrance, if there are two narrows with a cavity between them."""
    axis_um: float
    tilt: float = 0.0
    """The axis's slope. ``axis_um`` holds at the upstream edge."""


def find_walls(background: np.ndarray, pixel_um: float, zones_um: Sequence[float]) -> Walls:
    """``background`` is the empty channel, with the flow from left to right."""
    height, width = background.shape
    window = min(2 * int(DIRT_UM / pixel_um) + 1, 2 * (width // 2) - 1)
    edges = np.abs(np.gradient(cv2.GaussianBlur(background, (0, 0), 0.8), axis=0))
    strength = np.quantile(edges.max(axis=0), 0.75)
    if strength <= 5 * np.median(edges):
        return Walls(None, height * pixel_um / 2)
    profile = (edges.mean(axis=1) - np.median(edges)).clip(0)
    gap = round(LEAST_HALF_WIDTH_UM / pixel_um)
    # The axis is the row about which the walls mirror each other.
    mirrored = [
        (profile[: row - gap][::-1][: height - row - gap - 1] * profile[row + gap + 1 :][: row - gap]).sum()
        for row in range(gap + 1, height - gap - 1)
    ]
    if not mirrored:
        return Walls(None, height * pixel_um / 2)
    axis = gap + 1 + int(np.argmax(mirrored))
    above, below = (_distance_to_wall(side, window) for side in (edges[axis::-1], edges[axis:]))
    widths = above + below
    is_narrow = (widths < WIDER * np.quantile(widths, 0.15)) & (above <= axis) & (below < height - axis)
    start = _find_entrance(is_narrow, np.cumsum([0, *zones_um]) / pixel_um)
    if start is None:
        return Walls(None, (axis + 0.5) * pixel_um)
    columns = np.flatnonzero(is_narrow)
    tilt, offset = np.polyfit(columns, (below - above)[columns] / 2, 1)
    return Walls(start * pixel_um, float(axis + 0.5 + offset) * pixel_um, float(tilt))


def _distance_to_wall(edges: np.ndarray, window: int) -> np.ndarray:
    """For each column, the first row with a strong edge; past the last row if it has none."""
    is_edge = edges > 0.35 * np.quantile(edges.max(axis=0), 0.85)
    distances = np.where(is_edge.any(axis=0), is_edge.argmax(axis=0), 2 * len(edges))
    return np.median(sliding_window_view(np.pad(distances, window // 2, "edge"), window), axis=1)


def _find_entrance(is_narrow: np.ndarray, borders: np.ndarray) -> float | None:
    """The best match of the template narrow, wide, narrow. Rounded corners widen it, but do not move it."""
    borders = borders.round().astype(int)
    if borders[-1] > len(is_narrow) or np.diff(borders).min() < 1:
        return None
    counts, starts = np.cumsum([0, *is_narrow]), np.arange(len(is_narrow) - borders[-1] + 1)
    shares = np.diff(counts[starts[:, None] + borders], axis=1) / np.diff(borders)
    shares[:, 1] = 1 - shares[:, 1]
    if shares.min(axis=1).max() < LEAST_AGREEMENT:
        return None
    fit = shares.mean(axis=1)
    return float(starts[fit >= fit.max() - 0.02].mean())
