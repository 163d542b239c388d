"""An OME-Zarr image, version 0.4 or 0.5, at its finest level."""

from collections.abc import Iterator, Mapping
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
        # Zarr gives its fill value for chunks that were never written, or never copied.
        for number, channel in enumerate(channels, 1):
            if np.all(channel == (array.fill_value or 0)):
                raise MissingPlanesError(path, f"nothing is stored for channel {number}")
        return pixels

    names = tuple(channel.get("label") or "" for channel in attributes.get("omero", {}).get("channels", ()))
    yield Stack(path, sizes, fetch, "", names, Calibration(*map(lengths.get, "XYZ")))
