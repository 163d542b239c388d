"""Background estimation: flicker correction, each pixel's temporal mode, and its noise from the MAD."""

from dataclasses import dataclass

import cv2
import numpy as np

from zoo.assays.deformability.candidates import Readout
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
MOST_DEPTHS = 20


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
        samples, black, depth = _remove_flicker(samples)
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


def _remove_flicker(samples: np.ndarray) -> tuple[np.ndarray, float, float]:
    """(N, Y, X) frames above black and at the usual brightness, less any stray one; black; and their depth.

    Black is the grey level that flicker leaves as it is. The depth reaches from the usual grey to the darkest
    wall, or is the cells' contrast if that is more. Both follow an offset or a gain of the frames, so that
    neither changes a result.
    """
    pixels = samples[:, ::3, ::7].reshape(len(samples), -1)
    levels = np.median(pixels, axis=1)
    level, centred = float(np.median(levels)), pixels - levels[:, None]
    scene, flicker = np.median(centred, axis=0), levels - level
    changes = centred - scene
    swings = np.maximum(np.abs(changes).max(axis=1), 4 * np.abs(flicker))
    depth = max(-float(scene.min()), float(np.quantile(swings, 0.9, method="lower")), 1e-30)
    # Light that doubles the way from black to grey also doubles the scene's contrast.
    contrasts = changes @ (scene / depth) / depth / max(float(np.square(scene / depth).sum()), 1e-12)
    is_telling = np.abs(flicker) > 1.01 * np.median(np.abs(flicker))
    slopes = (contrasts - np.median(contrasts))[is_telling] * depth / flicker[is_telling]
    black = level - depth / float(np.clip(np.median(slopes), 1 / MOST_DEPTHS, 1) if len(slopes) else 0.5)
    usual = np.median(levels := levels - np.float32(black))
    if not (is_lit := (levels > usual / 2) & (levels < 2 * usual)).any():
        return samples - np.float32(black), black, depth
    lit = samples[is_lit]
    lit -= np.float32(black)
    lit *= (usual / levels[is_lit])[:, None, None]
    return lit, black, depth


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
