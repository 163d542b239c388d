"""The empty channel, and how much a frame may differ from it by chance."""

from dataclasses import dataclass

import numpy as np

from zoo.compiled import compiled
from zoo.processing.encoders.channel import FAINTEST, binned, lone_background

SD_PER_MEDIAN = 1.4826
LEAST_NOISE = 0.002  # of the grey level; a film without noise must not make every rounding a cell
CLUSTER_SD = 5.0
FEWEST_FRAMES, FEWEST_EVENTS = 5, 16
"""For a background. Events are caught at one place, so it takes more of them."""


@dataclass(frozen=True)
class Background:
    fine: np.ndarray
    """At the segmenter's resolution."""
    coarse: np.ndarray
    """At half of that, where cells are looked for."""
    noise: np.ndarray
    """The standard deviation of each coarse pixel."""
    faintest: float
    """The least contrast of a cell's edge."""

    @classmethod
    def of(cls, samples: np.ndarray, known: np.ndarray | None, are_enough: bool) -> "Background":
        """``samples`` are binned frames. Too few of them may all have a cell in one place."""
        levels = np.median(samples[:, ::3, ::7], axis=(1, 2))
        level = np.float32(np.median(levels))
        is_lit = (levels > level / 2) & (levels < 2 * level)
        if is_lit.any():
            samples = samples[is_lit] * (level / levels[is_lit])[:, None, None]
        floor = max(LEAST_NOISE * abs(level), 1e-4 * np.ptp(samples[0]), 1e-12)
        if known is not None:
            fine = known
        elif are_enough:
            noise = SD_PER_MEDIAN * np.median(np.abs(np.diff(samples[:, ::3, ::7], axis=0))) / 2**0.5
            ranked = np.ascontiguousarray(samples.reshape(len(samples), -1).T)
            ranked.sort()
            fine = _commonest(ranked, CLUSTER_SD * np.fmax(noise, floor)).reshape(samples.shape[1:])
        else:
            fine = lone_background(np.median(samples, axis=0))
            if len(samples) >= FEWEST_FRAMES:  # then the nearest to that guess are likely free of cells
                fine = np.take_along_axis(samples, np.abs(samples - fine).argsort(axis=0)[:2], 0).mean(axis=0)
        coarse = binned(fine, 2)
        misses = np.abs([binned(sample, 2) - coarse for sample in samples[:: 1 + len(samples) // 6]])
        noise = max(SD_PER_MEDIAN * np.median(misses), floor)
        # A chip that trembles changes most at its walls.
        steepness = np.hypot(*np.gradient(coarse))
        is_wall = steepness > np.fmax(np.quantile(steepness, 0.95), 3 * noise)
        tremble = SD_PER_MEDIAN * np.median(misses[:, is_wall] / steepness[is_wall]) if is_wall.any() else 0
        return cls(
            fine,
            coarse,
            np.maximum(noise, tremble * steepness).astype(np.float32),
            float(max(2 * noise, FAINTEST * abs(level))),
        )


@compiled()
def _commonest(ranked: np.ndarray, width: float) -> np.ndarray:
    """The middle of each row's fullest cluster. Where cells crowd, a median would be a cell's."""
    values = np.empty(len(ranked), np.float32)
    for pixel, row in enumerate(ranked):
        start, best, most = 0, 0, 0
        for end in range(len(row)):
            while row[end] - row[start] > width:
                start += 1
            if end - start + 1 > most:
                best, most = start, end - start + 1
        if 4 * most < len(row) or most < 3:  # no cluster, as on a trembling wall
            best, most = 0, len(row)
        middle = row[best + most // 4 : best + most - most // 4]
        values[pixel] = sum(middle) / len(middle)
    return values
