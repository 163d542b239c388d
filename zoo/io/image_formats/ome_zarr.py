"""An OME-Zarr image, version 0.4 or 0.5, at its finest level."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import zarr

from zoo.errors import UserError
from zoo.io.image_formats.stack import Calibration, MissingPlanesError, Stack, micrometres
from zoo.io.image_formats.zarr_groups import read_attributes

_LETTERS = {"time": "T", "channel": "C"}


def list_stacks(path: Path, resources: ExitStack) -> Iterator[Stack]:
    attributes = read_attributes(path)
    if "multiscales" not in attributes:
        raise UserError(
            f"{path} is no OME-Zarr image. Check that it was copied whole, hidden files included."
        )
    pyramid = attributes["multiscales"][0]
    level, axes = pyramid["datasets"][0], pyramid["axes"]
    array = zarr.open_array(path / level["path"], mode="r")
    letters = [_LETTERS.get(axis.get("type"), axis["name"].upper()) for axis in axes]
    sizes = dict(zip(letters, array.shape, strict=True))
    steps = [*level.get("coordinateTransformations", ()), *pyramid.get("coordinateTransformations", ())]
    scales = np.prod([np.ones(len(axes)), *(step["scale"] for step in steps if "scale" in step)], axis=0)
    lengths = {
        letter: micrometres(scale, axis.get("unit") or "")
        for letter, axis, scale in zip(letters, axes, scales, strict=True)
    }

    def fetch(index: Mapping[str, int]) -> np.ndarray:
        pixels = np.asarray(array[tuple(index.get(letter, slice(None)) for letter in letters)])
        rest = [letter for letter in letters if letter not in index]
        channels = np.moveaxis(pixels, rest.index("C"), 0) if "C" in rest else [pixels]
        chunk = [array.chunks[letters.index(letter)] for letter in rest if letter != "C"]
        # Zarr gives its fill value for chunks that were never written, or never copied.
        fill = array.fill_value or 0
        blanks = [_measure_blanks(channel, chunk, fill) for channel in channels]
        # What every channel lacks, though each has chunks of its own, is a gap between a mosaic's tiles.
        are_apart = len(blanks) > 1 and array.chunks[letters.index("C")] == 1
        is_gap = (np.min(blanks, axis=0) == 1) & are_apart
        for number, shares in enumerate(blanks, 1):
            if shares.min() == 1:
                raise MissingPlanesError(path, f"nothing is stored for channel {number}")
            # Writers leave out blank chunks, which is no loss in a picture that is blank elsewhere too.
            has_hole = np.any(shares[~is_gap] == 1) and shares[shares < 1].max() < 0.5
            if has_hole and array.nchunks_initialized < array.nchunks:
                raise MissingPlanesError(path, f"a chunk of channel {number} is missing from its folder")
        return pixels

    names = tuple(channel.get("label") or "" for channel in attributes.get("omero", {}).get("channels", ()))
    yield Stack(path, sizes, fetch, "", names, Calibration(*map(lengths.get, "XYZ")))


def _measure_blanks(channel: np.ndarray, chunk: Sequence[int], fill: float) -> np.ndarray:
    """The share of each chunk that holds the fill value."""
    cuts = (
        [slice(start, start + step) for start in range(0, size, step)]
        for size, step in zip(channel.shape, chunk, strict=True)
    )
    parts = (channel[place] for place in itertools.product(*cuts))
    return np.array([np.mean(np.isnan(part) if np.isnan(fill) else part == fill) for part in parts])
