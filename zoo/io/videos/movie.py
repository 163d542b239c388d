"""AVI, MP4 and their like, decoded in order."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import av
import numpy as np

from zoo.errors import UserError
from zoo.io.video import Video, cut_short


def open_recording(path: Path, resources: ExitStack) -> Video:
    movie = _Movie(path, resources)
    first = movie.fetch(0, 1)
    if not len(first):
        raise UserError(f"{path} holds no whole frame. Check that it was copied whole.")
    return Video(path, first.shape[1:], movie.stated or 1, movie.fetch, notes=movie.notes)


class _Movie:
    def __init__(self, path: Path, resources: ExitStack) -> None:
        self.notes: list[str] = []
        self._path, self._resources, self._position = path, resources, 0
        self._rewind()

    def fetch(self, start: int, stop: int) -> np.ndarray:
        if start < self._position:
            self._rewind()
        wanted = islice(self._frames, start - self._position, stop - self._position)
        frames = [_grey(frame) for frame in wanted]
        self._position = start + len(frames)
        return np.stack(frames) if frames else np.empty((0, 0, 0), np.uint8)

    def _rewind(self) -> None:
        # As a file object, since FFmpeg would take a name such as "tcp:..." for an address.
        file = self._resources.enter_context(self._path.open("rb"))
        container = self._resources.enter_context(av.open(file, "r", options={"protocol_whitelist": "none"}))
        stream = container.streams.video[0]
        # Matroska states no count, but a duration. That may be a frame off, or the sound's.
        seconds = (container.duration or 0) / av.time_base * (len(container.streams) == 1)
        self.stated = stream.frames or int(seconds * (stream.average_rate or 0))
        self._frames, self._position = self._whole(container.decode(stream)), 0

    def _whole(self, frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
        count, is_damaged = 0, False
        try:
            for count, frame in enumerate(frames, start=1):  # noqa: B007
                yield frame
        except av.FFmpegError:
            is_damaged = True
        if (is_damaged or count < self.stated) and not self.notes:
            self.notes.append(cut_short(count))


def _grey(frame: av.VideoFrame) -> np.ndarray:
    return frame.to_ndarray(format="gray16le" if frame.format.components[0].bits > 8 else "gray")
