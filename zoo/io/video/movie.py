"""AVI, MP4 and their like, decoded in order."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import av
import numpy as np

from zoo.errors import UserError
from zoo.io import limits
from zoo.io.video.reading import Video, frame_period, number_frames, truncation_note


def open_recording(path: Path, resources: ExitStack) -> Video:
    movie = _Movie(path, resources)
    first = movie.fetch(0, 1)
    if not len(first):
        raise UserError(f"{path} holds no whole frame. Check that it was copied whole.")
    video = Video(path, first.shape[1:], len(movie.stamps), movie.fetch, notes=movie.notes)
    return number_frames(video, movie.stamps, movie.period)


class _Movie:
    def __init__(self, path: Path, resources: ExitStack) -> None:
        self.notes: list[str] = []
        self._path, self._resources, self._position = path, resources, 0
        with ExitStack() as opened:
            self._read_timestamps(*_open_stream(path, opened))
        self._rewind()

    def fetch(self, start: int, stop: int) -> np.ndarray:
        if start < self._position:
            self._rewind()
        wanted = islice(self._frames, start - self._position, stop - self._position)
        frames = [_to_grey(frame) for frame in wanted]
        self._position = start + len(frames)
        return np.stack(frames) if frames else np.empty((0, 0, 0), np.uint8)

    def _read_timestamps(self, container: Any, stream: Any) -> None:
        """Without decoding. An AVI counts its dropped frames too, and an MP4 those that an edit hides."""
        stamps, hidden = [], 0
        with suppress(av.FFmpegError):  # decoding meets the damage again, and notes it
            for packet in takewhile(lambda packet: not packet.is_corrupt, container.demux(stream)):
                hidden += packet.is_discard
                if packet.size and not packet.is_discard:
                    stamps.append(packet.dts or 0 if packet.pts is None else packet.pts)
                    limits.FRAMES.check(self._path, len(stamps))
        self.stamps = np.sort(np.array(stamps or [0], float))
        nominal = 1 / (stream.guessed_rate * stream.time_base) if stream.guessed_rate else 0
        self.period = max(frame_period(self.stamps), float(nominal))
        stated_span = stream.frames if container.format.name == "avi" else stream.duration or 0
        ends_early = np.ptp(self.stamps) + 1.5 * self.period < stated_span
        self._is_short = ends_early and len(stamps) + hidden < stream.frames

    def _rewind(self) -> None:
        container, stream = _open_stream(self._path, self._resources)
        self._frames, self._position = self._decode_frames(container.demux(stream)), 0

    def _decode_frames(self, packets: Iterator[Any]) -> Iterator[av.VideoFrame]:
        count, is_damaged = 0, self._is_short or _is_short_matroska(self._path)
        try:
            for packet in packets:
                if packet.is_corrupt:  # a decoder would paint the rest of the frame grey
                    raise av.InvalidDataError(0, "")
                for frame in packet.decode():
                    count += 1
                    yield frame
        except av.FFmpegError:
            is_damaged = True
        if (is_damaged or count < len(self.stamps)) and truncation_note(count) not in self.notes:
            self.notes.append(truncation_note(count))


def _open_stream(path: Path, resources: ExitStack) -> tuple[Any, Any]:
    # As a file object, since FFmpeg would take a name such as "tcp:..." for an address.
    file = resources.enter_context(path.open("rb"))
    container = resources.enter_context(av.open(file, "r", options={"protocol_whitelist": "none"}))
    stream = container.streams.video[0]
    limits.PIXELS.check(path, stream.codec_context.height * stream.codec_context.width)
    return container, stream


def _is_short_matroska(path: Path) -> bool:
    """Its one segment states its length in eight bytes, the first of which is 1."""
    with path.open("rb") as file:
        segment = re.match(rb"(?s)\x1a\x45\xdf\xa3.*?\x18\x53\x80\x67\x01(?!\xff)(.{7})", file.read(256))
    return segment is not None and segment.end() + int.from_bytes(segment[1]) > path.stat().st_size


def _to_grey(frame: av.VideoFrame) -> np.ndarray:
    if frame.format.has_palette:  # Fiji's. Going straight to grey would round some values off by one
        frame = frame.reformat(format="rgb24")
    return frame.to_ndarray(format="gray16le" if frame.format.components[0].bits > 8 else "gray")
