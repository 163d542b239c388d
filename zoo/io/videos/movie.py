"""AVI, MP4 and their like, decoded in order."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np

from zoo.errors import UserError
from zoo.io import limits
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
        limits.PIXELS.check(self._path, stream.codec_context.height * stream.codec_context.width)
        # Matroska states no count, but a duration. That may be a frame off, or the sound's.
        seconds = (container.duration or 0) / av.time_base * (len(container.streams) == 1)
        self.stated = stream.frames or int(seconds * (stream.average_rate or 0))
        self._frames, self._position = self._whole(container.demux(stream)), 0

    def _whole(self, packets: Iterator[Any]) -> Iterator[av.VideoFrame]:
        count, is_damaged = 0, _is_short_matroska(self._path)
        try:
            for packet in packets:
                if packet.is_corrupt:  # a decoder would paint the rest of the frame grey
                    raise av.InvalidDataError(0, "")
                for frame in packet.decode():
                    count += 1
                    yield frame
        except av.FFmpegError:
            is_damaged = True
        if (is_damaged or count < self.stated) and not self.notes:
            self.notes.append(cut_short(count))


def _is_short_matroska(path: Path) -> bool:
    """Its one segment states its length in eight bytes, the first of which is 1."""
    with path.open("rb") as file:
        segment = re.match(rb"(?s)\x1a\x45\xdf\xa3.*?\x18\x53\x80\x67\x01(?!\xff)(.{7})", file.read(256))
    return segment is not None and segment.end() + int.from_bytes(segment[1]) > path.stat().st_size


def _grey(frame: av.VideoFrame) -> np.ndarray:
    if frame.format.has_palette:  # Fiji's. Going straight to grey would round some values off by one
        frame = frame.reformat(format="rgb24")
    return frame.to_ndarray(format="gray16le" if frame.format.components[0].bits > 8 else "gray")
