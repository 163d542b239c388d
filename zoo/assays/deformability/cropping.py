"""A recording without the blank border that an export or a registration has left around its frames."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from zoo.assays.deformability.settings import DeformabilitySettings
from zoo.io.files import InputFile
from zoo.io.video.reading import Video, open_video
from zoo.processing.borders import content_window

SAMPLED_FRAMES = 4


@contextmanager
def open_cropped(file: InputFile, settings: DeformabilitySettings) -> Iterator[Video]:
    """Opens ``file`` as ``settings`` describe it. Its frames end where their content does."""
    with open_video(file, settings.frame_shape, settings.bits, settings.image_channel) as video:
        yield _crop_border(video)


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
