"""A recording with its calibration, and without the blank border that an export or a registration left."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from zoo.assays.calibration import describe_overrides
from zoo.assays.deformability.settings import DeformabilitySettings
from zoo.errors import UserError
from zoo.io.documents import read_user_json
from zoo.io.files import InputFile
from zoo.io.video.reading import Video, open_video
from zoo.processing.borders import content_window
from zoo.settings import configure

CAMERA = ("pixel_size_um", "frame_rate_hz", "frame_shape", "bits")
SAMPLED_FRAMES = 4


@contextmanager
def open_recording(
    file: InputFile, given: DeformabilitySettings
) -> Iterator[tuple[Video, DeformabilitySettings]]:
    """With the settings completed by a JSON file beside the recording, or else by the recording itself."""
    camera = _read_camera_file(camera_file(file))
    own = replace(given, **{name: getattr(given, name) or getattr(camera, name) for name in CAMERA})
    with open_video(file, own.frame_shape, own.bits, own.image_channel) as video:
        # Stored features alone need no calibration.
        if not (pixel_um := own.pixel_size_um or video.pixel_size_um or (None if video.count else math.nan)):
            raise UserError(
                f"{video.path} does not state its pixels' size.",
                setting="pixel_size_um",
                remedy="Give it, such as pixel_size_um=0.26.",
            )
        video.notes[:0] = _describe_overrides(given, camera) + _describe_overrides(own, video)
        rate_hz, are_events = own.frame_rate_hz or video.frame_rate_hz, own.events or video.are_events
        own = replace(own, pixel_size_um=pixel_um, frame_rate_hz=rate_hz, events=are_events)
        yield video if video.read_events else _crop_border(video), own


def camera_file(file: InputFile) -> Path:
    path = file.path.absolute()
    usual = path.with_name(f"{path.name if path.is_dir() else path.stem}.json")
    return usual if usual.exists() else usual.with_suffix(".JSON")


def _read_camera_file(path: Path) -> DeformabilitySettings:
    if not path.is_file():
        return DeformabilitySettings()
    stated = read_user_json(path)
    try:
        return configure(DeformabilitySettings, {name: stated[name] for name in CAMERA if name in stated})
    except (TypeError, UserError) as error:
        raise UserError(f"{path} cannot be used ({error}). Correct or remove it.") from None


def _describe_overrides(given: DeformabilitySettings, stated: DeformabilitySettings | Video) -> list[str]:
    return describe_overrides(given, pixel_size_um=stated.pixel_size_um, frame_rate_hz=stated.frame_rate_hz)


def _crop_border(video: Video) -> Video:
    # A stray blank frame says nothing of the border.
    frames = [frame for frame in video.read(0, SAMPLED_FRAMES) if (frame != frame.flat[0]).any()]
    if not frames:
        return video
    rows, columns = content_window(np.stack(frames))
    if (shape := frames[0][rows, columns].shape) == video.shape:
        return video
    video.notes.append(
        f"Its blank border is left off. Places count from row {rows.start} and column {columns.start}."
    )
    return replace(
        video,
        shape=shape,
        fetch=lambda start, stop: video.fetch(start, stop)[:, rows, columns],
        background=None if video.background is None else video.background[rows, columns],
    )
