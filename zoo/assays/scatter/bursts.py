"""Where a flat trace rises from its noise: peaks, and the bursts of peaks that may belong together."""

import numba
import numpy as np

from zoo.assays.scatter.baseline import Noise

PEAK_SD, FOOT_SD = 4.0, 1.5
SURE_SD = 7.5
"""Noise gets this high less than once in a hundred years."""
REACH = 0.8


def find_peaks(flat: np.ndarray, box: int, noise: Noise) -> np.ndarray:
    """A row for each peak: its first sample, the one past its last, and its height in units of the noise."""
    peaks = _peaks(flat, box, FOOT_SD * noise.level, PEAK_SD * noise.level)
    peaks[:, 2] /= noise.level
    return peaks


def gather_bursts(peaks: np.ndarray, reach: float, longest_gap: float, samples: int) -> np.ndarray:
    """The start and stop of each stretch to explain. Slow cells have both wide peaks and wide gaps."""
    margin = np.minimum(REACH * reach * (peaks[:, 1] - peaks[:, 0]) + 1, longest_gap)
    order = np.argsort(peaks[:, 0] - margin)
    starts, stops = (peaks[:, 0] - margin)[order], np.maximum.accumulate((peaks[:, 1] + margin)[order])
    first = np.flatnonzero(starts > np.append(-np.inf, stops[:-1]))
    last = np.append(first[1:], len(starts))[: len(first)] - 1
    is_sure = np.sqrt(np.add.reduceat(peaks[order, 2] ** 2 - PEAK_SD**2, first) + PEAK_SD**2) > SURE_SD
    return np.column_stack([starts[first], stops[last]])[is_sure].clip(0, samples).astype(np.int64)


@numba.njit(cache=True)
def _peaks(flat: np.ndarray, box: int, foot: float, least: float) -> np.ndarray:
    peaks, count = np.empty((len(flat) // 2 + 1, 3)), 0
    total, start, top = 0.0, 0, 0.0
    foot, least = foot * box, least * box
    for at in range(len(flat) + box):
        total += (flat[at] if at < len(flat) else 0.0) - (flat[at - box] if at >= box else 0.0)
        is_down = total <= foot
        if top > least and is_down:
            peaks[count, 0], peaks[count, 1], peaks[count, 2] = start - box // 2 + 1, at - box // 2, top / box
            count += 1
        start, top = (at, 0.0) if is_down else (start, max(top, total))
    return peaks[:count].copy()
