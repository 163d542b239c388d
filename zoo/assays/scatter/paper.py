"""The method as published: x from the peaks' full widths at half maximum, and speed from the duration."""

import numpy as np

from zoo.assays.scatter.coincidence import COLUMNS, LARGE_ANGLE
from zoo.assays.scatter.waveform import ACROSS, BLUR, HEIGHT, PACE, START

AGREEMENT = 0.03
"""The share of an event's length by which an edge may miss the place that the others give it."""


def measure_peaks(
    forward: np.ndarray, large_angle: np.ndarray, bursts: np.ndarray, mask: np.ndarray, box: int
) -> np.ndarray:
    """As ``resolve_bursts``, for the bursts that have one peak for each slit, in the mask's proportions."""
    cells = []
    window = np.ones(box // 4 * 2 + 1) / (box // 4 * 2 + 1)
    for start, stop in bursts:
        signal = np.convolve(forward[start:stop], window, "same")
        height = np.median(signal[signal >= 0.75 * signal.max()]) if signal.max() > 0 else np.inf
        above = signal - height / 2
        before = np.flatnonzero(np.diff(above > 0))
        if len(before) != mask.shape[1] or above[0] > 0:
            continue
        edges = before + above[before] / (above[before] - above[before + 1])
        across, pace = _solve_position_and_pace(edges, mask)
        expected = edges[0] + pace * (mask[0] + mask[1] * across)
        if np.abs(edges - expected).max() < AGREEMENT * (edges[-1] - edges[0]):
            middles = start + np.rint(edges.reshape(-1, 2).mean(axis=1)).astype(int)
            tops = middles[:, None] + np.arange(len(window)) - len(window) // 2
            cell = np.zeros(COLUMNS)
            cell[[START, PACE, ACROSS, BLUR]] = start + edges[0], pace, across, 2
            cell[HEIGHT] = forward[tops].mean()
            cell[LARGE_ANGLE] = large_angle[tops].mean() if len(large_angle) else 0
            cells.append(cell)
    return np.reshape(cells, (-1, COLUMNS))


def _solve_position_and_pace(edges: np.ndarray, mask: np.ndarray) -> tuple[float, float]:
    """From the share of the peaks' total width that falls to the slits that change most alike with x."""
    widths, (near, growth) = np.diff(edges)[::2], np.diff(mask)[:, ::2]
    shifts = growth * near.sum() - near * growth.sum()
    widening = shifts > 0
    share = widths[widening].sum() / widths.sum()
    across = (share * near.sum() - near[widening].sum()) / (growth[widening].sum() - share * growth.sum())
    return across, (edges[-1] - edges[0]) / (mask[0, -1] + mask[1, -1] * across)
