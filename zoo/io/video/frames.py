"""A multi-page TIFF, or a folder with a picture for each frame (TIFF, DNG, PNG...)."""

import json
import math
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from tifffile import TiffFile, TiffPage

from zoo.errors import UserError
from zoo.io import limits
from zoo.io.damage import report_damage
from zoo.io.image_formats.tiff import check_page, has_lost_pages, palette_of
from zoo.io.images import is_tiff, read_image
from zoo.io.video.hyperstack import is_hyperstack, open_channel
from zoo.io.video.reading import Video, frame_numbers, frame_period, number_frames, truncation_note

FRAME_RATE_TAG = 51044
Reader = Callable[[int], np.ndarray]


def open_recording(path: Path, resources: ExitStack, parts: Sequence[Path], channel: int | None) -> Video:
    if not parts and path.suffix.lower() != ".dng" and is_tiff(path):
        file = resources.enter_context(TiffFile(path))
        if not is_hyperstack(file):
            return _open_pages(path, file)
        count, plane, notes = open_channel(path, file, resources, channel)
        video = _build_video(path, count, plane, lambda at: f"frame {at}", _frame_rate(file.pages.first))
        video.notes.extend(notes)
        return video
    parts = parts or [path]
    read, rate = _frame_reader(parts[0])
    video = _build_video(path, len(parts), lambda at: read(parts[at]), lambda at: parts[at].name, rate)
    numbers = frame_numbers(parts)
    steps, period = np.diff(numbers), frame_period(numbers)
    # Names that seldom count up evenly are a choice of frames.
    is_even = len(parts) > 2 and steps.min() > 0 and np.median(np.abs(steps - period)) < 0.1 * period
    return number_frames(video, numbers, period) if is_even else video


def _open_pages(path: Path, file: TiffFile) -> Video:
    page, lock = file.pages.first, threading.Lock()
    check_page(path, page)
    stated = (file.imagej_metadata or {}).get("images", 0)
    if file.is_shaped and page.description.startswith("{"):
        stated = math.prod(json.loads(page.description)["shape"]) // page.size
    limits.FRAMES.check(path, stated)
    # The frames' pixels may follow the first one's, with their pages last, where a cut loses them, or absent.
    is_one_block = stated > len(file.pages) and page.is_contiguous
    count, offset = len(file.pages), page.dataoffsets[0]
    if is_one_block and (count == 1 or file.pages[1].dataoffsets[0] == offset + page.nbytes):
        count = min(stated, (file.filehandle.size - offset) // page.nbytes)
    stated = stated or count + has_lost_pages(file)
    file.pages.useframes, palette = True, palette_of(page)

    def read_stored(at: int) -> np.ndarray:
        with lock:
            if at == len(file.pages) - 1:
                check_page(path, file.pages[at].aspage())
            if at < len(file.pages):
                return file.pages[at].asarray()
            file.filehandle.seek(offset + at * page.nbytes)
            dtype = np.dtype(page.dtype).newbyteorder(file.byteorder)
            return file.filehandle.read_array(dtype, page.size).reshape(page.shape)

    read = read_stored if palette is None else lambda at: palette.take(read_stored(at), axis=0)
    return _build_video(path, count, read, lambda at: f"page {at + 1}", _frame_rate(page), stated)


def _build_video(
    path: Path, count: int, read: Reader, name: Callable[[int], str], rate: float | None, stated: int = 0
) -> Video:
    first, stated = _to_grey(read(0)), max(stated, count)
    try:
        read(count - 1)
    except Exception:  # each format's library has errors of its own
        count -= 1
    notes = [truncation_note(count)] if count < stated else []

    def fetch(start: int, stop: int) -> np.ndarray:
        wanted = range(start, min(stop, count))
        frames = np.empty((len(wanted), *first.shape), first.dtype)
        for frame, at in zip(frames, wanted, strict=True):
            picture = _to_grey(read(at))
            if picture.shape != first.shape or picture.itemsize != first.itemsize:
                raise UserError(
                    f"{path}: {name(at)} differs from the first frame in size or bit depth. "
                    "Keep each recording apart from other pictures."
                )
            frame[:] = picture
        return frames

    return Video(path, first.shape, count, fetch, rate, is_seekable=True, notes=notes)


def _frame_reader(first: Path) -> tuple[Callable[[Path], np.ndarray], float | None]:
    if not is_tiff(first):
        return lambda path: np.moveaxis(read_image(path), 0, -1), None
    with TiffFile(first) as file:
        page, rate = _full_page(file), _frame_rate(file.pages.first)
        check_page(first, page)
        is_plain, size = page.is_memmappable and palette_of(page) is None, file.filehandle.size
        dtype, offset = np.dtype(page.dtype).newbyteorder(file.byteorder), page.dataoffsets[0]

    def read(path: Path) -> np.ndarray:
        with report_damage(path):
            # A camera lays out all its frames alike, and parsing the tags takes longer than analysing them.
            if is_plain and len(content := path.read_bytes()) == size:
                return np.frombuffer(content, dtype, page.size, offset).reshape(page.shape)
            with TiffFile(path) as file:
                check_page(path, own := _full_page(file))
                palette = palette_of(own)
                return own.asarray() if palette is None else palette.take(own.asarray(), axis=0)

    return read, rate


def _full_page(file: TiffFile) -> TiffPage:
    """A DNG begins with a thumbnail."""
    first = file.pages.first
    return max([first, *(page.aspage() for page in first.pages or ())], key=lambda page: page.size)


def _frame_rate(page: TiffPage) -> float | None:
    if (rate := page.tags.valueof(FRAME_RATE_TAG)) is None:
        return None
    return (rate[0] / rate[1] if isinstance(rate, tuple) else float(rate)) or None


def _to_grey(picture: np.ndarray) -> np.ndarray:
    dtype = np.dtype(np.uint8) if picture.dtype == bool else picture.dtype.newbyteorder("=")
    if picture.ndim == 3:
        samples = picture if picture.shape[-1] <= 4 else np.moveaxis(picture, 0, -1)
        picture = samples[..., :3].mean(axis=-1) if samples.shape[-1] >= 3 else samples[..., 0]
    return picture.astype(dtype, copy=False)
