"""Detecting unwrapping errors: an edge too steep for the optics or the carrier loses multiples of 2 pi.

The light of such an edge falls outside the sideband, so it is dark even in focus. Speckle and pigment are
dark too, and an edge just within the limit is dim, so it takes several signs.
"""

import numpy as np

from zoo.processing.phase.cell_mask import EDGE_SHARE, robust_peak
from zoo.processing.phase.unwrapping import TURN

_BLACK, _DEEP_TRENCH_RAD, _PLAIN_SHARE = 0.25, 1.5, 0.04
_SECTORS = 12
_DIM = 0.66  # of the background's amplitude
_STEEP = 0.62  # of the steepest slope that is resolved
_TRENCH_RAD, _SUNK_RAD = 0.25, 1.3
_DOME_DROP = 0.283  # from a ball's peak to its median phase, over the peak


def has_lost_turns(
    phase: np.ndarray, amplitude: np.ndarray, near: np.ndarray, step: int, resolved: float
) -> bool:
    """``near`` is the cell with its surroundings. ``amplitude`` has a pixel for every ``step`` of theirs.

    ``resolved`` is in cycles per pixel.
    """
    coarse, values = near[::step, ::step], phase[near]
    if not coarse.any():
        return False
    if not coarse.all():
        amplitude = amplitude / np.median(amplitude[~coarse])
    if max((amplitude[coarse] < _BLACK).mean(), (values < -_DEEP_TRENCH_RAD).mean()) > _PLAIN_SHARE:
        return True
    if _median_sector_minimum(amplitude, coarse) >= _DIM:
        return False
    is_steep = np.quantile(np.hypot(*np.gradient(phase)), 0.99) > _STEEP * TURN * resolved
    return bool(is_steep and (np.quantile(values, 0.03) < -_TRENCH_RAD or _lost_height(values) > _SUNK_RAD))


def _median_sector_minimum(amplitude: np.ndarray, near: np.ndarray) -> float:
    """The median, over sectors about the centroid, of each sector's least amplitude."""
    y, x = np.nonzero(near)
    sectors = (np.arctan2(y - y.mean(), x - x.mean()) * (_SECTORS / TURN) // 1).astype(int) % _SECTORS
    darkest = np.ones(_SECTORS, amplitude.dtype)
    np.minimum.at(darkest, sectors, amplitude[near])
    return float(np.median(darkest))


def _lost_height(values: np.ndarray) -> float:
    """How much higher the peak phase would be of a sphere whose top is curved like this."""
    if not len(cell := values[values > EDGE_SHARE * robust_peak(values)]):
        return 0.0
    return float((robust_peak(cell) - np.median(cell)) / _DOME_DROP - robust_peak(cell))
