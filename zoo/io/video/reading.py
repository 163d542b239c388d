"""Recordings as grey frames, read a stretch at a time. Each format's library is imported on first use."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path

import numpy as np

from zoo.errors import UserError
from zoo.io import limits
from zoo.io.damage import report_damage
from zoo.io.files import InputFile, PathLike, find_files, require_path
from zoo.io.video.events import StoredEvents

FRAME_SUFFIXES = (".tif", ".tiff", ".dng", ".png", ".bmp", ".jpg", ".jpeg")
_FORMATS = {".raw": "chronos", ".bin": "chronos", ".rtdc": "rtdc"}
_FORMATS |= dict.fromkeys((".avi", ".mp4", ".mov", ".mkv"), "movie")
_FORMATS |= dict.fromkeys(FRAME_SUFFIXES, "frames")
VIDEO_SUFFIXES = tuple(_FORMATS)
MOST_MISSING = 10**7
_DIGITS = re.compile(r"[0-9]+")


@dataclass(frozen=True)
class Video:
    path: Path
    shape: tuple[int, int]
    count: int
    """Of frames. Fewer may be read, if a movie is damaged."""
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
    prefetch: Callable[[int, int], None] = lambda start, stop: None
    """Has the disk read these frames into the system's cache."""
    read_events: Callable[[], StoredEvents] | None = None
    """Where the file has a table of its own events."""
    notes: list[str] = field(default_factory=list)
    """Reading may add to them."""

    def __post_init__(self) -> None:
        limits.FRAMES.check(self.path, self.count)

    def read(self, start: int, stop: int) -> np.ndarray:
        """(frames, height, width) in the file's own type, not to be written to; fewer at the end."""
        with report_damage(self.path):
            return self.fetch(start, stop)

    def chunks(self, size: int) -> Iterator[np.ndarray]:
        start = 0
        while len(frames := self.read(start, start + size)):
            yield frames
            start += len(frames)

    def frames(self) -> Iterator[np.ndarray]:
        return (chunk[0] for chunk in self.chunks(1))

    def excerpt(self, start: int, stop: int) -> "Video":
        """The frames from ``start`` to ``stop``, counted from 0."""
        return replace(
            self,
            count=stop - start,
            fetch=lambda first, last: self.fetch(min(start + first, stop), min(start + last, stop)),
            prefetch=lambda first, last: self.prefetch(start + first, start + last),
        )


@contextmanager
def open_video(
    file: InputFile | PathLike,
    frame_shape: Sequence[int] | None = None,
    bits: int | None = None,
    channel: int | None = None,
) -> Iterator[Video]:
    """Opens a recording.

    Args:
        file: A video file, or a folder of frames.
        frame_shape: A raw file's height and width.
        bits: A raw file's depth; found from the picture by default.
        channel: Of a TIFF with several, from 1; the brightest by default.
    """
    path = require_path(file.path if isinstance(file, InputFile) else file)
    given = file.parts if isinstance(file, InputFile) else ()
    parts = [part for part in given if part.suffix.lower() in FRAME_SUFFIXES]
    if path.is_dir() and not parts:
        parts = [frame.path for frame in find_files([path], FRAME_SUFFIXES)]
    kind = "frames" if parts else _FORMATS.get(path.suffix.lower())
    if kind is None:
        raise UserError(f"{path} is not a video. These are read: {', '.join(VIDEO_SUFFIXES)}.")
    options: dict[str, dict[str, object]] = {
        "chronos": {"frame_shape": frame_shape, "bits": bits},
        "frames": {"parts": parts, "channel": channel},
    }
    with ExitStack() as resources:
        with report_damage(path):
            reader = import_module(f"zoo.io.video.{kind}")
            video = reader.open_recording(path, resources, **options.get(kind, {}))
        yield video


def truncation_note(count: int) -> str:
    return f"The recording is cut short. Its {count} whole frames were read."


def gather_frames(files: Sequence[InputFile]) -> list[InputFile]:
    """Make one input of each folder's single pictures whose names differ only in the frame's number.

    It goes by the folder's name, or where the folder holds other inputs too, by its first frame's.
    """
    alike: dict[tuple[Path, str], list[InputFile]] = defaultdict(list)
    for file in files:
        is_frame = file.path.suffix.lower() in FRAME_SUFFIXES
        pattern = _DIGITS.sub("/", file.path.name.lower()) if is_frame else file.path.name
        alike[file.path.parent, pattern].append(file)
    series = [members for group in alike.values() for members in _split_series(group)]
    neighbours = Counter(members[0].path.parent for members in series)
    inputs = []
    for members in series:
        folder = members[0].path.parent
        first = members[0]
        if len(members) == 1 or _has_several_frames(first.path):
            inputs += members
            continue
        recording = replace(first, parts=tuple(member.path for member in members))
        if neighbours[folder] == 1:
            place = first.relative.parent if first.relative.parent.name else Path(folder.absolute().name)
            recording = replace(recording, path=folder, relative=place)
        inputs.append(recording)
    return inputs


def frame_period(stamps: np.ndarray) -> float:
    """The usual step between sorted timestamps where no frame is dropped; 0 for a lone frame."""
    if not len(steps := np.diff(stamps)):
        return 0.0
    return float(steps[steps <= 1.5 * np.quantile(steps, 0.25, method="lower")].mean())


def number_frames(video: Video, stamps: np.ndarray, period: float) -> Video:
    """``video`` with each frame's number in the camera's count, if any were dropped.

    Args:
        video: The frames that are there.
        stamps: Their sorted timestamps, in whole ticks of any clock.
        period: The ticks from one frame to the next.
    """
    steps = np.diff(stamps)
    if period <= 0 or not len(steps):
        return video
    # Neither a stamp that was rounded, nor a late one that the next makes up for, is a gap.
    excess = steps - period - (period - np.append(steps[1:], period)).clip(min=0)
    missing = np.where(steps - period > 0.99, np.rint(excess / period), 0).clip(min=0)
    if not 0 < missing.sum() < MOST_MISSING:
        return video
    video.notes.append(f"{int(missing.sum())} frames are missing. The others keep their times.")
    return replace(video, numbers=np.cumsum([0, *(missing + 1)]).astype(np.int64))


def frame_numbers(paths: Sequence[Path]) -> np.ndarray:
    """Of the numbers in these names, the one that counts frames."""
    numbers = [_numbers(path) for path in paths]
    if len({len(own) for own in numbers}) > 1 or not numbers[0]:
        return np.arange(len(paths))
    place = _counter_place(numbers)
    return np.array([own[place] for own in numbers], float)


def _numbers(path: Path) -> list[int]:
    return list(map(int, _DIGITS.findall(path.stem)))


def _counter_place(numbers: Sequence[Sequence[int]]) -> int:
    """The first number that no two names share, or else the last that differs at all."""
    kinds = [len(set(values)) for values in zip(*numbers, strict=True)]
    varying = [place for place, count in enumerate(kinds) if count > 1]
    return kinds.index(len(numbers)) if len(numbers) in kinds else max(varying, default=0)


def _split_series(alike: list[InputFile]) -> list[list[InputFile]]:
    """Names of one pattern, such as run*_*.tif, split by all their numbers but the frame's."""
    numbers = [_numbers(file.path) for file in alike]
    place, series = _counter_place(numbers), defaultdict(list)
    for file, own in zip(alike, numbers, strict=True):
        series[*own[:place]].append(file)
    return list(series.values())


def _has_several_frames(path: Path) -> bool:
    try:
        with open_video(path) as video:
            return video.count > 1
    except UserError:
        return False  # reported when it is analysed
