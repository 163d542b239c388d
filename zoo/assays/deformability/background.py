"""Background estimation: each pixel's temporal mode, and its noise from the median absolute deviation."""

from dataclasses import dataclass

import cv2
import numpy as np

from zoo.assays.deformability.candidates import Readout
from zoo.assays.deformability.illumination import remove_flicker
from zoo.compiled import compiled
from zoo.processing.encoders.channel import bin_pixels, estimate_background
from zoo.processing.instances.orientation import Orientation
from zoo.stats.dispersion import SD_PER_MAD

LEAST_NOISE = 0.002  # of the walls' depth; a film without noise must not make every rounding a cell
FAINTEST_EDGE = 0.05  # likewise; a compressed movie's artefacts are fainter
CLUSTER_SD = 5.0
FEWEST_FRAMES, FEWEST_EVENTS = 5, 16
"""For a background. Events are caught at one place, so it takes more of them."""
STEADY_SAMPLES = 3
LEAST_CELL_PX = 30


@dataclass(frozen=True)
class Background:
    fine: np.ndarray
    """At the segmenter's resolution, above ``black`` and mirrored by ``mirror``."""
    coarse: np.ndarray
    """At half of that, where cells are looked for."""
    noise: np.ndarray
    """The standard deviation of each coarse pixel."""
    min_contrast: float
    """The least contrast of a cell's edge."""
    black: float
    mirror: Orientation
    """The canonical orientation in which frames are segmented, so that a mirrored film gives the same."""

    @property
    def readout(self) -> Readout:
        return self.mirror.flip_y, self.mirror.flip_x, self.black

    @classmethod
    def estimate(
        cls, samples: np.ndarray, known: np.ndarray | None, are_enough: bool, mirror: Orientation
    ) -> "Background":
        """``samples`` are mirrored, binned frames. Too few of them may all have a cell in one place."""
        samples, black, depth = remove_flicker(samples)
        floor = max(LEAST_NOISE * depth, 1e-4 * np.ptp(samples[0]))
        if known is not None:
            fine = known - np.float32(black)
        elif are_enough:
            noise = SD_PER_MAD * np.median(np.abs(np.diff(samples[:, ::3, ::7], axis=0))) / 2**0.5
            sorted_values = np.ascontiguousarray(samples.reshape(len(samples), -1).T)
            sorted_values.sort()
            width = CLUSTER_SD * np.fmax(noise, floor)
            fine = _estimate_modes(sorted_values, width).reshape(samples.shape[1:])
            for ends in (samples[:STEADY_SAMPLES], samples[-STEADY_SAMPLES:]):
                _remove_resting_cells(fine, ends, width)
        else:
            fine = estimate_background(np.median(samples, axis=0))
            if len(samples) >= FEWEST_FRAMES:  # then the nearest to that guess are likely free of cells
                nearest = np.abs(samples - fine - floor).argsort(axis=0)[:2]  # or rounding would break ties
                fine = np.take_along_axis(samples, nearest, 0).mean(axis=0)
        coarse = bin_pixels(fine, 2)
        errors = np.abs([bin_pixels(sample, 2) - coarse for sample in samples[:: 1 + len(samples) // 6]])
        noise = max(SD_PER_MAD * np.median(errors), floor)
        # Vibration adds noise in proportion to the gradient, so most at the chip's walls.
        steepness = np.hypot(*np.gradient(coarse))
        is_wall = steepness > np.fmax(np.quantile(steepness, 0.95), 3 * noise)
        vibration = SD_PER_MAD * np.median(errors[:, is_wall] / steepness[is_wall]) if is_wall.any() else 0
        noises = np.maximum(noise, vibration * steepness).astype(np.float32)
        min_contrast = float(max(2 * noise, FAINTEST_EDGE * depth))
        return cls(fine, coarse, noises, min_contrast, black, mirror)


def _remove_resting_cells(background: np.ndarray, ends: np.ndarray, tolerance: float) -> None:
    """A cell that rests for most of the time passes for background, but is absent from one of the ends."""
    empty = ends.mean(axis=0)
    differs = (np.ptp(ends, axis=0) < tolerance) & (np.abs(empty - background) > tolerance / 2)
    if np.count_nonzero(differs) < LEAST_CELL_PX:
        return
    patches = cv2.dilate(differs.view(np.uint8), np.ones((7, 7), np.uint8))
    for left, top, width, height, _ in cv2.connectedComponentsWithStats(patches)[2][1:]:
        box = np.s_[top : top + height, left : left + width]
        is_cell_sized = np.count_nonzero(differs[box]) >= LEAST_CELL_PX
        if is_cell_sized and 2 * _gradient_energy(empty[box]) < _gradient_energy(background[box]):
            background[box] = empty[box]


def _gradient_energy(picture: np.ndarray) -> float:
    """The gradient's energy, at a scale that noise hardly reaches."""
    return float(np.square(np.gradient(cv2.GaussianBlur(picture, (0, 0), 1))).sum())


@compiled()
def _estimate_modes(sorted_values: np.ndarray, width: float) -> np.ndarray:
    """Each sorted row's mode: the interquartile mean of its fullest window. Crowding biases a median."""
    values = np.empty(len(sorted_values), np.float32)
    for pixel, row in enumerate(sorted_values):
        start, best, most = 0, 0, 0
        for end in range(len(row)):
            while row[end] - row[start] > width:
                start += 1
            if end - start + 1 > most:
                best, most = start, end - start + 1
        if 4 * most < len(row) or most < 3:  # no cluster, as on a vibrating wall
            best, most = 0, len(row)
        middle = row[best + most // 4 : best + most - most // 4]
        values[pixel] = sum(middle) / len(middle)
    return values
