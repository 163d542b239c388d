"""Chronos raw files. They state neither size nor depth, so both are checked against the picture."""

import math
import mmap
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import BinaryIO

import numpy as np

from zoo.compiled import compiled
from zoo.errors import UserError
from zoo.io import limits
from zoo.io.video.frame_shape_inference import infer_frame_shapes
from zoo.io.video.reading import Video, truncation_note

SAMPLED_FRAMES = 4
LARGEST_FRAME = (1080, 1920)
FEWEST_BYTES = 600
TOUCH_BYTES = 2**19
"""The system reads at least so much about a byte that is touched."""
Unpack = Callable[[np.ndarray], np.ndarray]


def open_recording(
    path: Path, resources: ExitStack, frame_shape: Sequence[int] | None, bits: int | None
) -> Video:
    limits.PIXELS.check(path, math.prod(frame_shape or LARGEST_FRAME))
    file, size = resources.enter_context(path.open("rb")), path.stat().st_size
    wanted = 2 * max(2**20, SAMPLED_FRAMES * math.prod(frame_shape or LARGEST_FRAME))
    # The start is passed over where it can be: the second frame may be a stray one.
    file.seek(min(max(0, size - wanted), wanted) // 6 * 6)
    sample = np.frombuffer(file.read(min(size, wanted) // 6 * 6), np.uint8)
    if len(sample) < FEWEST_BYTES:
        raise UserError(f"{path} holds no whole frame. Check that it was copied whole.")
    found_bits, unpack = _detect_packing(sample)
    if bits not in (None, found_bits) and np.ptp(sample):
        raise UserError(
            f"{path} does not look like {bits}-bit data. It fits bits={found_bits}.", setting="bits"
        )
    height, width = _resolve_shape(path, unpack(sample), size * 8 // found_bits, frame_shape)
    frame_bytes = height * width * found_bits // 8
    count, rest = divmod(size, frame_bytes)
    if not count:
        raise UserError(
            f"{path} holds no whole frame of {height} x {width} px.",
            setting="frame_shape",
            remedy="Check frame_shape.",
        )

    def map_frames(start: int, stop: int) -> np.ndarray:
        return _map_bytes(file, start * frame_bytes, min(stop, count) * frame_bytes)

    def fetch(start: int, stop: int) -> np.ndarray:
        return unpack(map_frames(start, stop)).reshape(-1, height, width)

    def prefetch(start: int, stop: int) -> None:
        map_frames(start, stop)[::TOUCH_BYTES].sum()

    notes = [truncation_note(count)] if rest else []
    return Video(path, (height, width), count, fetch, is_seekable=True, notes=notes, prefetch=prefetch)


def _map_bytes(file: BinaryIO, start: int, stop: int) -> np.ndarray:
    """A map for each stretch spares a copy, and gives the memory back when the stretch is dropped."""
    if stop <= start:
        return np.empty(0, np.uint8)
    lead = start % mmap.ALLOCATIONGRANULARITY
    mapped = mmap.mmap(file.fileno(), lead + stop - start, access=mmap.ACCESS_READ, offset=start - lead)
    with suppress(AttributeError, OSError):  # Linux then reads in larger pieces, and maps them sooner
        mapped.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(mapped, np.uint8, offset=lead)


def _detect_packing(sample: np.ndarray) -> tuple[int, Unpack]:
    """The reading in which neighbouring pixels agree best. Firmware versions pack differently."""
    readings: list[tuple[int, Unpack]] = [
        (16, lambda data: data.view("<u2")),
        *((12, partial(_unpack_12, *order)) for order in product((True, False), (False, True))),
    ]

    def roughness(reading: tuple[int, Unpack]) -> float:
        pixels = reading[1](sample[: 6 * 2**16]).astype(np.float32)
        return float(np.abs(np.diff(pixels)).mean() / max(pixels.mean(), 1))

    best = min(readings, key=roughness)
    # Bytes pass for the halves of 16-bit pixels, but both halves of those are smooth only if they are twins.
    single: tuple[int, Unpack] = (8, lambda data: data)
    are_bytes = roughness(single) < 1.2 * roughness(best) and (sample[::2] != sample[1::2]).mean() > 0.002
    return single if are_bytes else best


@compiled()
def _unpack_12(low_half_first: bool, is_reversed: bool, data: np.ndarray) -> np.ndarray:
    """The outer bytes are the first pixel's low and the second's high one. They share the middle byte.

    Args:
        low_half_first: The middle byte's low half is the first pixel's.
        is_reversed: The outer bytes are swapped, as by Chronos firmware up to 0.3.0.
        data: The bytes.
    """
    pixels = np.empty(len(data) // 3 * 2, np.uint16)
    first_shift, second_shift = (0, 4) if low_half_first else (4, 0)
    for pair in range(len(data) // 3):
        low, middle, high = data[3 * pair], data[3 * pair + 1], data[3 * pair + 2]
        if is_reversed:
            low, high = high, low
        pixels[2 * pair] = low | (middle >> first_shift & 15) << 8
        pixels[2 * pair + 1] = high << 4 | middle >> second_shift & 15
    return pixels


def _resolve_shape(
    path: Path, pixels: np.ndarray, total: int, given: Sequence[int] | None
) -> tuple[int, int]:
    fitting = infer_frame_shapes(pixels)
    # Blurred walls may leave the height open by a row, which the file's length settles.
    nearby = [(height + rows, width) for height, width in fitting for rows in (0, -1, 1)]
    fitting = [shape for shape in nearby if total % (shape[0] * shape[1]) == 0][:1] + fitting
    fitting = list(dict.fromkeys(fitting))
    if given is not None:
        height, width = given
        # Under two frames cannot be compared, but their rows can.
        is_short = len(pixels) < 2 * height * width and any(width == shape[1] for shape in fitting)
        if not fitting or is_short or (height, width) in fitting:
            return height, width
    problem = "states no size" if given is None else f"does not fit frame_shape=[{given[0]},{given[1]}]"
    shapes = " or ".join(f"frame_shape=[{height},{width}]" for height, width in fitting[:3])
    remedy = f"Its rows and frames line up at {shapes}." if fitting else "Give frame_shape=[HEIGHT,WIDTH]."
    raise UserError(f"{path} {problem}.", setting="frame_shape", remedy=remedy)
