"""The outline of the cell in the middle of each crop: the best path round it, in polar coordinates.

A path must go all the way round, so it passes a touching neighbour where a threshold would merge the two.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from zoo.processing.contours import directions

RAYS = 64
RADII = np.geomspace(0.04, 0.62, 56, dtype=np.float32)
"""As shares of the crop's side. Equal ratios make a shape cost the same at any size."""
LONGEST_STEP, STEP_COST = 4, 0.03
TINY = np.float32(1e-20)


@dataclass(frozen=True)
class Outlines:
    """Star-shaped, with lengths as shares of the crop's side."""

    centres: np.ndarray
    """(cells, 2), as x and y."""
    radii: np.ndarray
    """(cells, rays)"""
    edges: np.ndarray
    """(cells, rays): how steeply the contrast falls there."""

    @property
    def points(self) -> np.ndarray:
        """(cells, rays), as complex numbers about the centre."""
        return self.radii * directions(self.radii.shape[1])

    @property
    def centroids(self) -> np.ndarray:
        shift = 2 / 3 * (self.points * self.radii**2).sum(axis=1) / (self.radii**2).sum(axis=1)
        return self.centres + np.stack([shift.real, shift.imag], axis=1)


def find_outlines(signal: np.ndarray) -> Outlines:
    """From (cells, side, side) pictures that are 0 in the background and positive in a cell."""
    side = signal.shape[1]
    places = (np.arange(side, dtype=np.float32) + 0.5) / side
    window = np.exp(-0.5 * ((places - 0.5) / 0.15) ** 2)
    window /= window.sum()
    squares = signal**2
    columns, rows = (window @ squares) * window + TINY, (squares @ window) * window + TINY
    power = rows.sum(axis=1)[:, None]
    # It levels off, lest a nucleus outweigh the cytoplasm.
    contrast = np.tanh(signal / np.sqrt(power)[..., None])
    rough = _trace(contrast, np.stack([columns @ places, rows @ places], axis=1) / power, RAYS // 4)
    return _trace(contrast, rough.centroids, RAYS)


def _trace(contrast: np.ndarray, centres: np.ndarray, rays: int) -> Outlines:
    side = contrast.shape[1]
    grid = np.outer(directions(rays), RADII * side)
    across, down = np.ascontiguousarray(grid.real), np.ascontiguousarray(grid.imag)
    sampled = np.empty((len(contrast), *grid.shape), np.float32)
    for plane, (x, y), out in zip(contrast, (centres * side - 0.5).tolist(), sampled, strict=True):
        cv2.remap(plane, across + x, down + y, cv2.INTER_LINEAR, out, cv2.BORDER_REPLICATE)
    polar = cv2.transpose(sampled.reshape(len(contrast), -1)).reshape(*grid.shape, -1)
    falls = np.zeros_like(polar)
    falls[:, 1:-1] = (polar[:, :-2] - polar[:, 2:]) / (20 * (RADII[2:] - RADII[:-2]))[:, None]
    # The root favours an edge that is there all round over one that is strong in places.
    path = _find_best_path(np.sqrt(falls.clip(0)), STEP_COST * rays / RAYS)
    near = (path[:, None] + np.arange(-2, 3)[:, None]).clip(0, len(RADII) - 1)
    weights = np.take_along_axis(falls, near, axis=1).clip(0) ** 2 + np.float32(1e-4)
    radii = (weights * RADII[near]).sum(axis=1) / weights.sum(axis=1)
    return Outlines(centres, radii.T, np.sqrt(weights.max(axis=1)).T)


def _find_best_path(scores: np.ndarray, step_cost: float) -> np.ndarray:
    """Viterbi's algorithm. A run-up and a run-out of a quarter turn each make the ends meet."""
    rays, radii, cells = scores.shape
    steps = np.arange(-LONGEST_STEP, LONGEST_STEP + 1)
    costs = (step_cost * np.abs(steps) ** 1.5).astype(np.float32)
    order = np.arange(-rays // 4, rays + rays // 4) % rays
    totals = np.full((len(order) + 1, radii + 2 * LONGEST_STEP, cells), -np.inf, np.float32)
    inner = slice(LONGEST_STEP, -LONGEST_STEP)
    totals[0, inner] = 0
    shifted = sliding_window_view(totals, radii, axis=1).swapaxes(2, 3)  # (turns, steps, radii, cells)
    for turn, ray in enumerate(order):
        totals[turn + 1, inner] = (shifted[turn] - costs[:, None, None]).max(axis=0) + scores[ray]
    path, each = [totals[-1].argmax(axis=0)], np.arange(cells)
    for earlier in totals[-2:0:-1]:
        candidates = earlier[path[-1] + steps[:, None], each] - costs[:, None]
        path.append(path[-1] + steps[candidates.argmax(axis=0)])
    return np.array(path[::-1])[rays // 4 : rays // 4 + rays] - LONGEST_STEP
