"""Recordings as grey frames, read a stretch at a time. Each format's library is imported on first use."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path

import numpy as np

from zoo.errors import UserError
from zoo.io.files import InputFile, PathLike, existing, find_files
from zoo.io.stack import reading

FRAME_SUFFIXES = (".tif", ".tiff", ".dng", ".png", ".bmp", ".jpg", ".jpeg")
_FORMATS = {".raw": "chronos", ".bin": "chronos", ".rtdc": "rtdc"}
_FORMATS |= dict.fromkeys((".avi", ".mp4", ".mov", ".mkv"), "movie")
_FORMATS |= dict.fromkeys(FRAME_SUFFIXES, "frames")
VIDEO_SUFFIXES = tuple(_FORMATS)
MOST_FRAME_PIXELS = 2**26
_NUMBERED = re.compile(r"(.*?)\d+")


@dataclass(frozen=True)
class Video:
    path: Path
    shape: tuple[int, int]
    count: int
    """Of frames. A movie that was cut short has fewer than it states."""
    fetch: Callable[[int, int], np.ndarray]
    frame_rate_hz: float | None = None
    """The rate of capture. A movie states only that of playback."""
    pixel_size_um: float | None = None
    is_seekable: bool = False
    """Whether any stretch is as quick to read as the next one, and from several threads."""
    numbers: np.ndarray | None = None
    """Each frame's number in the camera's count, where some are left out."""
    are_events: bool = False
    """The frames are separate events, and no film."""
    background: np.ndarray | None = None
    """An empty frame, if the file holds one."""
    notes: list[str] = field(default_factory=list)
    """Reading may add to them."""

    def read(self, start: int, stop: int) -> np.ndarray:
        """(frames, height, width) in the file's own type, not to be written to; fewer at the end."""
        with reading(self.path):
            return self.fetch(start, stop)

    def chunks(self, size: int) -> Iterator[np.ndarray]:
        start = 0
        while len(frames := self.read(start, start + size)):
            yield frames
            start += len(frames)


@contextmanager
def open_video(
    file: InputFile | PathLike, frame_shape: Sequence[int] | None = None, bits: int | None = None
) -> Iterator[Video]:
    """A video file, or a folder of frames. ``frame_shape`` and ``bits`` describe a raw file."""
    path = existing(file.path if isinstance(file, InputFile) else file)
    parts = (
        [part for part in file.parts if part.suffix.lower() in FRAME_SUFFIXES]
        if isinstance(file, InputFile)
        else []
    )
    if path.is_dir() and not parts:
        parts = [frame.path for frame in find_files([path], FRAME_SUFFIXES)]
    kind = "frames" if parts else _FORMATS.get(path.suffix.lower())
    if kind is None:
        raise UserError(f"{path} is not a video. These are read: {', '.join(VIDEO_SUFFIXES)}.")
    options: dict[str, dict[str, object]] = {
        "chronos": {"frame_shape": frame_shape, "bits": bits},
        "frames": {"parts": parts},
    }
    with ExitStack() as resources:
        with reading(path):
            reader = import_module(f"zoo.io.videos.{kind}")
            video = reader.open_recording(path, resources, **options.get(kind, {}))
        if video.shape[0] * video.shape[1] > MOST_FRAME_PIXELS:
            raise UserError(f"{path} has frames of over {MOST_FRAME_PIXELS:,} pixels. Crop them.")
        yield video


def cut_short(count: int) -> str:
    return f"The recording is cut short. Its {count} whole frames were read."


def gather_frames(files: Sequence[InputFile]) -> list[InputFile]:
    """Make one input of each folder's single pictures whose names differ only in a last number.

    It goes by the folder's name, or where the folder holds other inputs too, by its first frame's.
    """
    series: dict[tuple[Path, str], list[InputFile]] = defaultdict(list)
    for file in files:
        name = _NUMBERED.fullmatch(file.path.stem)
        is_frame = name and file.path.suffix.lower() in FRAME_SUFFIXES
        pattern = f"{name[1]}*{file.path.suffix}".lower() if name and is_frame else file.path.name
        series[file.path.parent, pattern].append(file)
    inputs = []
    for (folder, _), members in series.items():
        first = members[0]
        if len(members) == 1 or _has_several_frames(first.path):
            inputs += members
            continue
        recording = replace(first, parts=tuple(member.path for member in members))
        if sum(other == folder for other, _ in series) == 1:
            place = first.relative.parent if first.relative.parent.name else Path(folder.absolute().name)
            recording = replace(recording, path=folder, relative=place)
        inputs.append(recording)
    return inputs


def _has_several_frames(path: Path) -> bool:
    try:
        with open_video(path) as video:
            return video.count > 1
    except UserError:
        return False  # reported when it is analysed
