"""Peak detection by hysteresis thresholding of a moving average, and grouping of the peaks into bursts."""

import numpy as np

from zoo.assays.scatter.baseline import Noise
from zoo.compiled import compiled

PEAK_SD, FOOT_SD = 4.0, 1.5
SURE_SD = 7.5
"""Noise gets this high less than once in a hundred years."""
REACH = 0.8


def find_peaks(flat: np.ndarray, box: int, noise: Noise) -> np.ndarray:
    """A row for each peak: its first sample, the one past its last, and its height in units of the noise."""
    peaks = _threshold_with_hysteresis(flat, box, FOOT_SD * noise.level, PEAK_SD * noise.level)
    peaks[:, 2] /= noise.level
    return peaks


def gather_bursts(peaks: np.ndarray, reach: float, longest_gap: float, samples: int) -> np.ndarray:
    """The start and stop of each burst to be fitted. Slow cells have both wide peaks and wide gaps."""
    margin = np.minimum(REACH * reach * (peaks[:, 1] - peaks[:, 0]) + 1, longest_gap)
    order = np.argsort(peaks[:, 0] - margin)
    starts, stops = (peaks[:, 0] - margin)[order], np.maximum.accumulate((peaks[:, 1] + margin)[order])
    first = np.flatnonzero(starts > np.append(-np.inf, stops[:-1]))
    last = np.append(first[1:], len(starts))[: len(first)] - 1
    is_sure = np.sqrt(np.add.reduceat(peaks[order, 2] ** 2 - PEAK_SD**2, first) + PEAK_SD**2) > SURE_SD
    return np.column_stack([starts[first], stops[last]])[is_sure].clip(0, samples).astype(np.int64)


@compiled(fastmath=True)
def _threshold_with_hysteresis(flat: np.ndarray, box: int, foot: float, least: float) -> np.ndarray:
    """Noise is crossed in strides. A peak above ``least`` is followed down both sides to ``foot``."""
    peaks, count, at = np.empty((len(flat) // 2 + box, 3)), 0, 0
    while at < len(flat):
        if _box_mean(flat, at, box) > least:
            start, top = at, 0.0
            while _box_mean(flat, start - 1, box) > foot:
                start -= 1
            at = start
            while _box_mean(flat, at, box) > foot:
                top = max(top, _box_mean(flat, at, box))
                at += 1
            peaks[count, 0], peaks[count, 1], peaks[count, 2] = start - 1 + box // 2, at + box // 2, top
            count += 1
        at += box
    return peaks[:count].copy()


@compiled(inline="always")
def _box_mean(flat: np.ndarray, start: int, box: int) -> float:
    total = np.float32(0)
    for at in range(np.uint64(max(0, start)), np.uint64(max(0, min(start + box, len(flat))))):
        total += flat[at]
    return float(total) * (1 / box)
