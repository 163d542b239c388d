"""From a frame, whether a hologram or a ready map, to flat phase in which cells are positive."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from zoo.assays.holography.sideband import Sideband
from zoo.processing.phase.background import flatten
from zoo.processing.phase.outlines import given_outline
from zoo.processing.phase.unwrapping import TURN, unwrap

_DARK_SHARE = 0.2


@dataclass(frozen=True)
class Field:
    """One frame."""

    phase: np.ndarray
    missing: np.ndarray | None = None
    """The pixels that held no number, if there were any."""
    amplitude: np.ndarray | None = None
    coarse_phase: np.ndarray | None = None
    """This and the amplitude are a hologram's light on the sideband's grid, for refocusing."""
    given: np.ndarray | None = None
    """The outline that a masked crop brings with it."""


class Holograms:
    def __init__(self, sideband: Sideband, reference: Iterable[np.ndarray], flattens: bool = True) -> None:
        self.sideband, self.flattens, self.sign = sideband, flattens, 1
        self._brightest = 0.0
        self._undo: np.ndarray | None = None
        if lights := [sideband.light(filled(frame)[0]) for frame in reference]:
            # The interferometer drifts between frames.
            mean = np.mean([light * np.sign(np.vdot(light, lights[0])) for light in lights], axis=0)
            power = np.abs(mean) ** 2
            self._undo = mean.conj() / (power + 0.02 * power.mean())

    def __call__(self, hologram: np.ndarray) -> Field | None:
        """None for a frame without fringes, such as one taken with the shutter closed."""
        hologram, missing = filled(hologram)
        light = self.sideband.light(hologram)
        if self._undo is not None:
            light *= self._undo
        amplitude = np.abs(light)
        level = float(np.median(amplitude[::4, ::4]))
        if level <= _DARK_SHARE * self._brightest:
            return None
        self._brightest = max(self._brightest, level)
        amplitude /= level
        phase = self.sign * unwrap(np.angle(light), amplitude)
        phase = flatten(phase) if self.flattens else phase - np.median(phase)
        height, width = hologram.shape
        return Field(self.sideband.enlarge(phase)[:height, :width], missing, amplitude, phase)


class PhaseMaps:
    sideband = None

    def __init__(self, scale_rad: float, reference: list[np.ndarray], flattens: bool) -> None:
        self.scale_rad, self.flattens, self.sign = scale_rad, flattens, 1
        self._reference = np.mean([self._radians(frame)[0] for frame in reference], 0) if reference else 0

    def __call__(self, frame: np.ndarray) -> Field | None:
        if not np.isfinite(frame).any():
            return None
        zeroed = np.nan_to_num(frame.astype(np.float32), posinf=0, neginf=0)
        if (given := given_outline(zeroed)) is not None:
            return Field(self.sign * self.scale_rad * zeroed, given=given)
        phase, missing = self._radians(frame)
        phase = self.sign * (phase - self._reference).astype(np.float32)
        return Field(flatten(phase) if self.flattens else phase, missing)

    def _radians(self, frame: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        phase, missing = filled(frame)
        phase = phase * np.float32(self.scale_rad)
        return unwrap(phase) if is_wrapped(phase) else phase, missing


Retrieval = Holograms | PhaseMaps


def is_wrapped(phase: np.ndarray) -> bool:
    """Within one turn, and jumping by about that much."""
    jump = max(np.abs(np.diff(phase, axis=axis)).max() for axis in (0, 1))
    return bool(np.ptp(phase) < 1.001 * TURN and jump > 0.9 * TURN)


def filled(frame: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """With each missing pixel set to its neighbours' mean, or failing those, to the frame's median."""
    if frame.dtype.kind != "f" or (known := np.isfinite(frame)).all():
        return frame, None
    values = np.where(known, frame, 0).astype(np.float32)
    total, weight = (cv2.blur(plane, (3, 3)) for plane in (values, known.astype(np.float32)))
    usual = np.median(values[known]) if known.any() else 0
    return np.where(known, values, np.where(weight > 0.05, total / weight.clip(0.05), usual)), ~known
