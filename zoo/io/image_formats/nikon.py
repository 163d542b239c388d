"""Nikon ND2."""

import functools
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from nd2 import ND2File

from zoo.io.image_formats.stack import Calibration, MissingPlanesError, Stack


def list_stacks(path: Path, resources: ExitStack) -> Iterator[Stack]:
    file = resources.enter_context(ND2File(path))
    channels = file.metadata.channels or []
    # An axis that was never calibrated still reports a step of 1.
    known = channels[0].volume.axesCalibrated if channels else (False, False, False)
    steps = (step if is_known else None for step, is_known in zip(file.voxel_size(), known, strict=True))
    yield Stack(
        path,
        dict(file.sizes),
        functools.partial(_fetch, path, file),
        channel_names=tuple(channel.channel.name for channel in channels),
        calibration=Calibration(*steps),
        colour=file.is_rgb,
    )


def _fetch(path: Path, file: ND2File, index: Mapping[str, int]) -> np.ndarray:
    numbers = (number for number, at in enumerate(file.loop_indices) if index.items() <= at.items())
    frames = [file.read_frame(number) for number in numbers]
    # nd2 gives a stored frame as a read-only view of the file, and an absent one as a new array of zeros.
    if any(frame.flags.writeable and not frame.any() for frame in frames):
        raise MissingPlanesError(path)
    pixels = np.stack(frames)
    if len(frames) == file.sizes.get("Z") and "C" in file.sizes:
        _spread_reference_planes(pixels)
    return pixels[..., ::-1] if file.is_rgb and pixels.shape[-1] == 3 else pixels  # stored blue first


def _spread_reference_planes(pixels: np.ndarray) -> None:
    """A channel taken at one plane of a (Z, C, ...) stack has zeros elsewhere. NIS shows it on all."""
    for channel in pixels.swapaxes(0, 1):
        lit = [plane for plane in channel if plane.flat[0] or plane.any()]
        if len(lit) == 1 and np.count_nonzero(lit[0]) > lit[0].size / 2:
            channel[:] = lit[0]
