"""The frequencies of mains hum and other narrow-band interference, from a periodogram of block means."""

import numpy as np

HIGHEST = 0.4
"""In cycles a block."""
LOWEST_HZ, APART_HZ = 12, 5
MOST_TONES = 14
PROMINENCE = 50
"""A tone's power over that of the noise around it."""


def find_mains_tones(means: np.ndarray, block_s: float) -> list[float]:
    """The mains frequency, which is within 1 Hz of 50 or 60, and its next two harmonics."""
    frequencies, power = _periodogram(np.diff(means, prepend=means[0]), block_s)
    candidates = np.outer(np.add.outer([50, 60], np.linspace(-1, 1, 201)), [1, 2, 3])
    tones_hz = candidates[np.interp(candidates, frequencies, power, right=0).sum(axis=1).argmax()]
    return [hz for hz in tones_hz if hz * block_s < HIGHEST]


def add_other_tones(tones_hz: list[float], residual: np.ndarray, block_s: float) -> list[float]:
    """Adds the prominent peaks of the residual's spectrum: higher harmonics, a pump, a lamp."""
    frequencies, power = _periodogram(residual, block_s)
    tones_hz, left = list(tones_hz), power * (frequencies > LOWEST_HZ) * (frequencies * block_s < HIGHEST)
    for _ in range(MOST_TONES - len(tones_hz)):
        distance = np.abs(frequencies - (hz := frequencies[left.argmax()]))
        is_prominent = left.max() > PROMINENCE * np.median(power[distance < 2 * APART_HZ])
        if is_prominent and all(abs(hz - known) > APART_HZ for known in tones_hz):
            tones_hz.append(hz)
        left[distance < APART_HZ] = 0
    return tones_hz


def _periodogram(values: np.ndarray, block_s: float) -> tuple[np.ndarray, np.ndarray]:
    length = max(len(values), 2 ** int(np.log2(40 / block_s)))
    power = np.abs(np.fft.rfft(values * np.hanning(len(values)), length)) ** 2
    return np.fft.rfftfreq(length, block_s), power
