"""Drift and mains hum, learnt from the stretches between cells."""

from dataclasses import dataclass

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

BLOCK_S = 0.0004
HOP_S = 0.1
HARMONICS = 5
DRIFT_DEGREE = 4
WANDER_BLOCKS = 11
QUIET_SD = 4.0
FEWEST_PAUSES = 50


@dataclass(frozen=True)
class Noise:
    """Standard deviations. An amplifier's bandwidth keeps one from following from another."""

    sample: float
    box: float
    """Of the mean over the finder's box, against its neighbours."""
    level: float
    """Of that mean against zero, so with the baseline's own error."""


class Baseline:
    """Works on the means of short blocks. Each overlapping window has a polynomial and a hum of its own."""

    def __init__(self, rate_hz: float, box: int, opening: np.ndarray) -> None:
        """The mains frequency is measured on ``opening``."""
        self.box = box
        self.block = max(box, round(BLOCK_S * rate_hz))
        block_s = self.block / rate_hz
        self._hop = max(50, round(HOP_S / block_s))
        place = (np.arange(2 * self._hop) + 0.5) / self._hop - 1
        mains_hz = _mains_hz(self.means(opening), block_s)
        tones_hz = [*mains_hz * np.arange(1, HARMONICS + 1), 50 if mains_hz > 55 else 60]
        hum = np.exp(2j * np.pi * np.outer(place * self._hop * block_s, tones_hz))
        hum = np.column_stack([hum, hum[:, 0] * place])  # the last lets its frequency wander
        hum = hum[:, np.array([*tones_hz, mains_hz]) * block_s < 0.4]
        self._basis = np.hstack([np.polynomial.legendre.legvander(place, DRIFT_DEGREE), hum.real, hum.imag])
        self._taper = np.cos(np.pi / 2 * place) ** 2
        tapered = self._basis * self._taper[:, None]
        self._pairs = np.triu_indices(self._basis.shape[1])
        self._products = tapered[:, self._pairs[0]] * self._basis[:, self._pairs[1]]
        # Keeps a window with little data, as at a file's end, from swinging. The offset is free.
        self._ridge = np.diag([1e-9, *[1e-4] * (self._basis.shape[1] - 1)])

    def means(self, signal: np.ndarray) -> np.ndarray:
        return _block_means(signal, self.block)

    def survey(self, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which blocks hold no cell, and roughly how far each lies from the baseline."""
        # A dead stretch says nothing of the noise, unless there is no noise at all.
        is_live = np.diff(means, prepend=np.inf) != 0
        is_live |= is_live.mean() < 1 / 3
        rest = means - self._fit(means, _is_straight(means, is_live))
        quiet = _is_straight(rest, is_live)
        # The top of a slow cell's peak is straight too.
        spread = _spread(_some(rest[quiet & is_live]))
        return quiet & ~_widened(np.abs(rest) > QUIET_SD * spread), rest

    def flatten(self, signal: np.ndarray, means: np.ndarray, quiet: np.ndarray, sign: int) -> np.ndarray:
        """The signal less its baseline, with cells pointing up."""
        level = self._fit(means, quiet)
        # What is left, such as the undershoot of an AC-coupled amplifier, is followed where it is known.
        return _subtract(signal, level + _wander(means - level, quiet), self.block, sign)

    def noise(self, signal: np.ndarray, flat: np.ndarray, quiet: np.ndarray) -> Noise:
        starts = _some(np.flatnonzero(quiet[:-3] & quiet[1:-2] & quiet[2:-1])) * self.block
        samples = flat[starts[:, None] + np.arange(3 * self.box)]
        # Without any noise, rounding and the baseline's own error would pass for cells.
        floor = max(5e-4 * float(flat.max()), 1e-6 * float(np.abs(_some(signal)).max()), 1e-30)
        is_live = (signal[starts[:, None] + np.arange(1, 3 * self.box, 2)] != signal[starts, None]).any(
            axis=1
        )
        if is_live.sum() < FEWEST_PAUSES:  # then take it for white
            sample = _quantile(np.abs(np.diff(flat)), 0.5) / 0.95
            box = max(floor, sample / np.sqrt(self.box))
            return Noise(sample, box, box)
        samples = samples[is_live]
        before, during, after = (samples.reshape(-1, self.box) @ np.ones(self.box, "f4")).reshape(-1, 3).T
        sample = _spread(samples[:, 0] - samples[:, -1]) / np.sqrt(2)
        box = _spread(before - after) / np.sqrt(2) / self.box
        return Noise(sample, max(floor, box), max(floor, box, _spread(during) / self.box))

    def _fit(self, means: np.ndarray, used: np.ndarray) -> np.ndarray:
        hop, terms, centre = self._hop, self._basis.shape[1], means.mean()
        weights, values = np.zeros((2, len(means) + 2 * hop + -len(means) % hop))
        weights[hop : hop + len(means)] = used + 1e-4
        values[hop : hop + len(means)] = (means - centre) * (used + 1e-4)
        weights, values = (sliding_window_view(part, 2 * hop)[::hop].copy() for part in (weights, values))
        normal, (rows, columns) = np.empty((len(weights), terms, terms)), self._pairs
        normal[:, rows, columns] = normal[:, columns, rows] = weights @ self._products
        amounts = np.linalg.solve(normal + self._ridge, (values * self._taper @ self._basis)[..., None])[
            ..., 0
        ]
        fits = amounts @ self._basis.T * self._taper
        return centre + (fits[:-1, hop:] + fits[1:, :hop]).ravel()[: len(means)]


def _mains_hz(means: np.ndarray, block_s: float) -> float:
    """Within 1 Hz of 50 or 60."""
    length = max(len(means), 2 ** int(np.log2(40 / block_s)))
    power = np.abs(np.fft.rfft(np.diff(means, prepend=means[0]) * np.hanning(len(means)), length)) ** 2
    candidates = np.add.outer([50, 60], np.linspace(-1, 1, 201)).ravel()
    bins = np.outer(candidates, [1, 2, 3]) * length * block_s
    return float(candidates[np.interp(bins, np.arange(len(power)), power, right=0).sum(axis=1).argmax()])


def _is_straight(means: np.ndarray, is_live: np.ndarray) -> np.ndarray:
    """A cell's edges bend the line of means far more than drift and hum do."""
    bends = np.abs(np.diff(means, 2, prepend=means[0], append=means[-1]))
    # The lowest quarter is the noise's even when cells fill half of the time.
    spread = _quantile(_some(bends[is_live]), 0.25) / 0.32
    return ~_widened(bends > QUIET_SD * spread)


def _quantile(values: np.ndarray, share: float) -> float:
    return np.partition(values, rank := int(share * len(values)))[rank] if len(values) else 0.0


def _widened(marks: np.ndarray) -> np.ndarray:
    wide = marks.copy()
    wide[1:] |= marks[:-1]
    wide[:-1] |= marks[1:]
    return wide


def _some(values: np.ndarray) -> np.ndarray:
    """Enough for a statistic."""
    return values[:: 1 + len(values) // 2000]


def _spread(values: np.ndarray) -> float:
    """The root mean square without outliers. A median would be 0 on a coarse converter."""
    sizes = np.abs(values.astype(float))
    sizes = sizes[sizes <= 3 * _quantile(sizes, 0.8)]
    return float(np.sqrt(sizes @ sizes / max(1, len(sizes))))


@numba.njit(cache=True, fastmath=True)
def _block_means(signal: np.ndarray, block: int) -> np.ndarray:
    means = np.empty(-(-len(signal) // block))
    for index in range(len(means)):
        part, total = signal[index * block : (index + 1) * block], 0.0
        for at in range(len(part)):
            total += part[at]
        means[index] = total / len(part)
    return means


@numba.njit(cache=True, fastmath=True)
def _subtract(signal: np.ndarray, level: np.ndarray, block: int, sign: int) -> np.ndarray:
    flat, places = np.empty(len(signal), np.float32), np.arange(block).astype(np.float32)
    for index in range(-1, len(level)):
        left, right = level[max(index, 0)], level[min(index + 1, len(level) - 1)]
        centre = index * block + (block - 1) / 2
        start, stop = max(0, index * block + block // 2), (index + 1) * block + block // 2
        part, out, slope = signal[start:stop], flat[start:stop], (right - left) / block
        first, step, side = np.float32(left + slope * (start - centre)), np.float32(slope), np.float32(sign)
        for at in range(len(part)):
            out[at] = side * (part[at] - first - step * places[at])
    return flat


@numba.njit(cache=True, fastmath=True)
def _wander(rest: np.ndarray, quiet: np.ndarray) -> np.ndarray:
    """The mean of the quiet blocks under a triangle. It shrinks to 0 where there are few."""
    sums, weights, reach = np.zeros(len(rest)), np.ones(len(rest)), WANDER_BLOCKS
    for shift in range(1 - reach, reach):
        weight, first, stop = 1 - abs(shift) / reach, max(0, -shift), max(0, len(rest) - max(0, shift))
        own_sums, own_weights = sums[first:stop], weights[first:stop]
        near, is_quiet = rest[first + shift :], quiet[first + shift :]
        for at in range(len(own_sums)):
            own_sums[at] += weight * is_quiet[at] * near[at]
            own_weights[at] += weight * is_quiet[at]
    return sums / weights
