"""Initial guesses by template matching: the mask's edges, between each pair of a rising and a falling one."""

import numpy as np

from zoo.assays.scatter.waveform import ACROSS, BLUR, HEIGHT, PACE, PARAMETERS, SHARPEST, START, inner

GUESSES = 4
MOST_EDGES = 48
PLACES_ACROSS = 11
EDGE_SD = 2.5


@inner
def guess_cells(signal: np.ndarray, mask: np.ndarray, finest_um: float, box: int) -> np.ndarray:
    """The likeliest few cells, best first. ``signal`` is in units of its noise."""
    guesses, scores = np.zeros((GUESSES, PARAMETERS)), np.zeros(GUESSES)
    totals = np.zeros(len(signal) + 1)
    for at in range(len(signal)):
        totals[at + 1] = totals[at] + signal[at]
    # Each scale serves an octave of speeds. The first also takes whatever is faster.
    scale, least_pace = max(1, (box + 1) // 2), 1.5 / finest_um
    while least_pace * mask[0, -1] < len(signal):
        most_pace = 5 * scale / finest_um
        steps = _filter_steps(totals, scale)
        rises, falls = _find_edges(steps, scale, 1.0), _find_edges(steps, scale, -1.0)
        for rise in rises:
            for fall in falls:
                if least_pace <= (fall - rise) / (mask[0, -1] + mask[1, -1] / 2) < most_pace:
                    _try_pair(steps, mask, rise, fall, scale, guesses, scores)
        scale, least_pace = 2 * scale, 0.9 * most_pace
    return guesses[: np.count_nonzero(scores)]


@inner
def _filter_steps(totals: np.ndarray, scale: int) -> np.ndarray:
    """A Haar filter: the mean of the ``scale`` samples after each sample, less that of those before it."""
    samples = len(totals) - 1
    steps = np.empty(samples)
    for at in range(samples):
        after = totals[min(at + scale + 1, samples)] - totals[at + 1]
        steps[at] = (after - totals[at] + totals[max(at - scale, 0)]) / scale
    return steps


@inner
def _find_edges(steps: np.ndarray, scale: int, sign: float) -> np.ndarray:
    edges, count, least = np.empty(MOST_EDGES, np.int64), 0, EDGE_SD * np.sqrt(2 / scale)
    for at in range(len(steps)):
        least = max(least, 0.05 * sign * steps[at])
    for at in range(1, len(steps) - 1):
        here = sign * steps[at]
        is_maximum = here > least and here > sign * steps[at - 1] and here >= sign * steps[at + 1]
        if is_maximum and count < MOST_EDGES:
            if count and at - edges[count - 1] <= scale // 2 + 1:
                if here > sign * steps[edges[count - 1]]:
                    edges[count - 1] = at
            else:
                edges[count] = at
                count += 1
    return edges[:count]


@inner
def _try_pair(
    steps: np.ndarray,
    mask: np.ndarray,
    rise: int,
    fall: int,
    scale: int,
    guesses: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Rank the best cell from ``rise`` to ``fall`` among ``guesses``. One cell's edges are high and alike."""
    edges = mask.shape[1]
    best, best_across, best_pace, best_height = 0.0, 0.0, 0.0, 0.0
    for place in range(PLACES_ACROSS):
        across = (place + 0.5) / PLACES_ACROSS
        pace = (fall - rise) / (mask[0, -1] + mask[1, -1] * across)
        total = squares = 0.0
        for edge in range(edges):
            step = steps[int(rise + pace * (mask[0, edge] + mask[1, edge] * across) + 0.5)]
            total += step * (1 - 2 * (edge % 2))
            squares += step * step
        height = total / edges
        score = height - 0.7 * np.sqrt(max(0.0, squares / edges - height * height))
        if score > best:
            best, best_across, best_pace, best_height = score, across, pace, height
    rank = len(scores) - 1
    if best <= scores[rank]:
        return
    while rank and best > scores[rank - 1]:
        scores[rank] = scores[rank - 1]
        for parameter in range(PARAMETERS):
            guesses[rank, parameter] = guesses[rank - 1, parameter]
        rank -= 1
    scores[rank], cell = best, guesses[rank]
    cell[START], cell[PACE], cell[ACROSS] = rise, best_pace, best_across
    cell[BLUR], cell[HEIGHT] = max(SHARPEST, 0.02 * (fall - rise), 0.4 * scale), 1.08 * best_height
