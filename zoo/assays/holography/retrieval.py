"""From a recording's frames, whether holograms or ready maps, to flat phase in which cells are positive."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from zoo.assays.holography.recordings import frames_of
from zoo.assays.holography.settings import HolographySettings
from zoo.assays.holography.sideband import SMALLEST_SIDE_PX, Sideband, find_carrier
from zoo.errors import UserError
from zoo.io.video import Video
from zoo.processing.phase.background import flatten, noise_rad
from zoo.processing.phase.outlines import given_outline
from zoo.processing.phase.unwrapping import TURN, unwrap

REFERENCE_FRAMES = 16
_FRAMES_FOR_FRINGES = 3
_FRAMES_FOR_SIGN = 300
_CLEAR_SIGN = 0.5  # rad^3: a cell of 3 rad on a fiftieth of the field
_OVERWHELMING = 5
_DARK_SHARE = 0.2
_NOISIEST_RAD, _THICKEST_RAD = 1.0, 60.0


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
        if lights := [sideband.light(_filled(frame)[0]) for frame in reference]:
            # The interferometer drifts between frames.
            mean = np.mean([light * np.sign(np.vdot(light, lights[0])) for light in lights], axis=0)
            power = np.abs(mean) ** 2
            self._undo = mean.conj() / (power + 0.02 * power.mean())

    def __call__(self, hologram: np.ndarray) -> Field | None:
        """None for a frame without fringes, such as one taken with the shutter closed."""
        hologram, missing = _filled(hologram)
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
        phase, missing = _filled(frame)
        phase = phase * np.float32(self.scale_rad)
        is_wrapped = np.ptp(phase) < 1.001 * TURN and np.abs(np.diff(phase)).max() > 0.9 * TURN
        return unwrap(phase) if is_wrapped else phase, missing


def retrieval_for(
    video: Video, reference: Video | None, settings: HolographySettings
) -> Holograms | PhaseMaps:
    """Looks at the first frames to learn what they are, where their sideband lies, and its sign."""
    if min(video.shape) < SMALLEST_SIDE_PX:
        raise UserError(f"{video.path} is under {SMALLEST_SIDE_PX} pixels wide or high. Crop less tightly.")
    empty = [] if video.background is None else [video.background]
    if reference is not None:
        empty = list(islice(frames_of(reference), REFERENCE_FRAMES))
    if empty and empty[0].shape != video.shape:
        sizes = [f"{width} x {height} px" for height, width in (empty[0].shape, video.shape)]
        raise UserError(
            f"The reference {(reference or video).path} is {sizes[0]}, but {video.path} is {sizes[1]}. "
            "Give one of the same size, or leave reference= out to have the background fitted."
        )
    first = list(islice(frames_of(video), _FRAMES_FOR_FRINGES))
    if not any(np.isfinite(frame).any() for frame in first):
        raise UserError(f"{video.path} holds no numbers, only NaN. Export it again.")
    carriers = (find_carrier(_filled(frame)[0]) for frame in first if settings.phase_scale_rad is None)
    retrieval: Holograms | PhaseMaps
    if carrier := next(filter(None, carriers), None):
        if empty and not _has_same_fringes(empty[0], carrier):
            raise UserError(
                f"The reference {(reference or video).path} lacks the fringes of {video.path}. "
                "Give a hologram of the empty field from the same set-up, or leave reference= out."
            )
        retrieval = Holograms(Sideband(video.shape, carrier), empty, settings.flatten)
    else:
        if empty and settings.phase_scale_rad is None and find_carrier(_filled(empty[0])[0]):
            raise UserError(
                f"The reference {(reference or video).path} is a hologram, but {video.path} has no fringes. "
                "Give two holograms, or two phase maps."
            )
        retrieval = PhaseMaps(settings.phase_scale_rad or 1, empty, settings.flatten)
        _require_radians(video, first[0], retrieval, settings)
    retrieval.sign = _sign(video, retrieval) * (-1 if settings.invert else 1)
    return retrieval


def _has_same_fringes(reference: np.ndarray, carrier: tuple[float, float]) -> bool:
    own = find_carrier(_filled(reference)[0])
    apart = [np.hypot(*np.subtract(carrier, np.multiply(sign, own))) for sign in (1, -1) if own]
    return min(apart, default=np.inf) < 0.2 * np.hypot(*carrier)


def _require_radians(video: Video, frame: np.ndarray, maps: PhaseMaps, settings: HolographySettings) -> None:
    if settings.phase_scale_rad is not None or (field := maps(frame)) is None:
        return
    is_too_large = (
        noise_rad(field.phase) > _NOISIEST_RAD
        or np.abs(cv2.medianBlur(field.phase.astype(np.float32), 3)).max() > _THICKEST_RAD
    )
    if frame.dtype.kind != "f" or is_too_large or np.ptp(_filled(frame)[0]) == 0:
        raise UserError(
            f"{video.path} has no fringes, and its values are not radians. It must be an off-axis hologram "
            "or a phase map. For phase in other units, give the radians of a grey value as phase_scale_rad=."
        )


def _sign(video: Video, retrieval: Holograms | PhaseMaps) -> int:
    """Cells delay the light, so the right sign skews the phase upwards."""
    up = down = 0.0
    for field in filter(None, map(retrieval, islice(frames_of(video), _FRAMES_FOR_SIGN))):
        phase = (field.phase if field.given is not None else flatten(field.phase))[::2, ::2].clip(-3, 3)
        cubes = phase * phase * phase
        up, down = up + float(cubes.clip(min=0).mean()), down - float(cubes.clip(max=0).mean())
        if abs(up - down) > _CLEAR_SIGN:
            break
    # A ready map has a sign already, which one bubble among its cells must not overturn.
    return -1 if down > up * (1 if retrieval.sideband else _OVERWHELMING) else 1


def _filled(frame: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """With each missing pixel set to its neighbours' mean, or failing those, to the frame's median."""
    if frame.dtype.kind != "f" or (known := np.isfinite(frame)).all():
        return frame, None
    values = np.where(known, frame, 0).astype(np.float32)
    total, weight = (cv2.blur(plane, (3, 3)) for plane in (values, known.astype(np.float32)))
    usual = np.median(values[known]) if known.any() else 0
    return np.where(known, values, np.where(weight > 0.05, total / weight.clip(0.05), usual)), ~known
