"""Choosing the phase retrieval from a recording's first frames: hologram or map, carrier, and sign."""

from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from zoo.assays.holography.recordings import open_recording
from zoo.assays.holography.retrieval import HologramRetrieval, PhaseMapRetrieval, Retrieval
from zoo.assays.holography.settings import HolographySettings
from zoo.assays.holography.sideband import SMALLEST_SIDE_PX, Sideband, find_carrier
from zoo.errors import UserError
from zoo.io.video.reading import Video
from zoo.processing.instances.patches import main_patch
from zoo.processing.phase.background import flatten, noise_rad
from zoo.processing.phase.blanks import fill_missing, find_field_window, mark_blanks
from zoo.processing.phase.cell_mask import FAINTEST_RAD
from zoo.processing.phase.maps import is_wrapped

REFERENCE_FRAMES = 16
_FRAMES_FOR_FRINGES = 3
_FRAMES_FOR_SIGN = 300
_CLEAR_SIGN = 0.5  # rad^3: a cell of 3 rad on a fiftieth of the field
_OVERWHELMING = 5
_NOISIEST_RAD, _THICKEST_RAD = 1.0, 60.0
_MOST_CLIPPED = 0.02
_SMOOTH = 0.7  # the mean cosine of a phase's second differences


def choose_retrieval(video: Video, settings: HolographySettings) -> Retrieval:
    if min(video.shape) < SMALLEST_SIDE_PX:
        raise UserError(f"{video.path} is under {SMALLEST_SIDE_PX} pixels wide or high. Crop less tightly.")
    empty, empty_path = _read_reference(video, settings.reference)
    first = list(islice(video.frames(), _FRAMES_FOR_FRINGES))
    if not any(np.isfinite(frame).any() for frame in first):
        raise UserError(f"{video.path} holds no numbers, only NaN. Export it again.")
    scale_rad = settings.phase_scale_rad
    fringed = ((found, frame) for frame in first if (found := _find_frame_carrier(frame, scale_rad)))
    carrier, shown = next(fringed, (None, max(first, key=lambda frame: np.ptp(fill_missing(frame)[0]))))
    empty_carrier = _find_frame_carrier(empty[0], scale_rad) if empty else None
    retrieval: Retrieval
    if carrier and scale_rad:
        raise UserError(
            f"{video.path} has fringes, so it is a hologram. phase_scale_rad= is for phase maps: leave it "
            "out.",
            setting="phase_scale_rad",
        )
    if carrier:
        if empty and not _are_alike(carrier, empty_carrier):
            raise UserError(
                f"The reference {empty_path} lacks the fringes of {video.path}.",
                setting="reference",
                remedy="Give a hologram of the empty field from the same set-up, or leave reference= out.",
            )
        window = find_field_window(shown)
        retrieval = HologramRetrieval(Sideband(shown[window].shape, carrier), empty, settings.flatten, window)
    else:
        if empty_carrier:
            raise UserError(
                f"The reference {empty_path} is a hologram, but {video.path} has no fringes. "
                "Give two holograms, or two phase maps."
            )
        retrieval = PhaseMapRetrieval(scale_rad or 1, empty, settings.flatten)
        _require_radians(video, shown, retrieval, scale_rad)
    retrieval.sign = _find_sign(video, retrieval) * (-1 if settings.invert else 1)
    return retrieval


def _read_reference(video: Video, name: str | None) -> tuple[list[np.ndarray], Path]:
    empty, path = [] if video.background is None else [video.background], video.path
    if name:
        with open_recording(name) as (reference, _):
            empty, path = list(islice(reference.frames(), REFERENCE_FRAMES)), reference.path
    if empty and empty[0].shape != video.shape:
        sizes = [f"{width} x {height} px" for height, width in (empty[0].shape, video.shape)]
        raise UserError(
            f"The reference {path} is {sizes[0]}, but {video.path} is {sizes[1]}.",
            setting="reference",
            remedy="Give one of the same size, or leave reference= out to have the background fitted.",
        )
    return empty, path


def _find_frame_carrier(frame: np.ndarray, scale_rad: float | None) -> tuple[float, float] | None:
    """A tilted phase map that is wrapped has stripes too, but is smooth where they jump."""
    frame = fill_missing(mark_blanks(frame[find_field_window(frame)], is_hologram=True))[0]
    if min(frame.shape) < SMALLEST_SIDE_PX:
        return None
    if is_wrapped(phase := frame * np.float32(scale_rad or 1)) and all(
        np.cos(np.diff(phase, 2, axis)).mean() > _SMOOTH for axis in (0, 1)
    ):
        return None
    # Holograms of floating-point numbers lie within 0 to 1, or keep the camera's grey levels.
    is_normalised = frame.min() >= 0 and frame.max() <= 1
    spans_radians = frame.dtype.kind == "f" and not is_normalised and np.ptp(frame) < _THICKEST_RAD
    return find_carrier(frame, is_likely_map=spans_radians or scale_rad is not None)


def _are_alike(carrier: tuple[float, float], other: tuple[float, float] | None) -> bool:
    apart = [np.hypot(*np.subtract(carrier, np.multiply(sign, other))) for sign in (1, -1) if other]
    return min(apart, default=np.inf) < 0.2 * np.hypot(*carrier)


def _require_radians(
    video: Video, frame: np.ndarray, maps: PhaseMapRetrieval, scale_rad: float | None
) -> None:
    if (field := maps(frame)) is None:
        raise UserError(f"{video.path} has no fringes, and begins with blank frames. Export it again.")
    flat = field.phase if maps.flattens or field.given is not None else flatten(field.phase)
    highest = np.abs(cv2.medianBlur(flat.astype(np.float32), 3)).max()
    noise = min(noise_rad(flat), noise_rad(-flat))  # the cells' sign is not yet known
    is_too_large = noise > _NOISIEST_RAD or highest > _THICKEST_RAD
    if scale_rad and is_too_large:
        raise UserError(
            f"With phase_scale_rad={scale_rad:g}, {video.path} has noise of {noise:.2g} rad and reaches "
            f"{highest:.0f} rad, as no cell does.",
            setting="phase_scale_rad",
            remedy="Give the radians of one grey value.",
        )
    if not scale_rad and (frame.dtype.kind != "f" or is_too_large or _is_stretched(frame[field.window])):
        raise UserError(
            f"{video.path} has no fringes, and its values are not radians. It must be an off-axis hologram "
            "or a phase map.",
            setting="phase_scale_rad",
            remedy="For phase in other units, give the radians of a grey value as phase_scale_rad=.",
        )


def _is_stretched(frame: np.ndarray) -> bool:
    """Whether its lowest pixel was set to 0 and its highest to 1, as an export for display does."""
    values = frame[np.isfinite(frame)]
    return bool(values.min() == 0 and values.max() == 1 and np.mean(values == 0) < _MOST_CLIPPED)


def _is_honeycomb(phase: np.ndarray) -> bool:
    """Whether valleys cut the field into islands. Those are confluent cells, and no background."""
    raised = phase > min(-FAINTEST_RAD, float(phase.min()) / 6)
    return bool(2 * (main_patch(raised, raised) & raised).sum() < raised.sum())


def _find_sign(video: Video, retrieval: Retrieval) -> int:
    """Cells delay the light, so the right sign gives the phase a positive skewness."""
    up = down = 0.0
    for field in filter(None, map(retrieval, islice(video.frames(), _FRAMES_FOR_SIGN))):
        phase = (field.phase if field.given is not None else flatten(field.phase))[::2, ::2].clip(-3, 3)
        if retrieval.sideband is None and _is_honeycomb(phase):
            return 1
        cubes = phase * phase * phase
        up, down = up + float(cubes.clip(min=0).mean()), down - float(cubes.clip(max=0).mean())
        if abs(up - down) > _CLEAR_SIGN:
            break
    # A ready map has a sign already, which one bubble among its cells must not overturn.
    return -1 if down > up * (1 if retrieval.sideband else _OVERWHELMING) else 1
