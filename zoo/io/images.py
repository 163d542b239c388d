"""Pictures, stacks and label images. Each format's library is imported on first use."""

import dataclasses
import importlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from zoo.errors import UserError
from zoo.io.files import atomic, existing
from zoo.io.stack import Stack, reading

_FORMATS = {
    ".tif": "tiff",
    ".tiff": "tiff",
    ".lsm": "tiff",
    ".png": "picture",
    ".jpg": "picture",
    ".jpeg": "picture",
    ".bmp": "picture",
    ".lif": "leica",
    ".czi": "zeiss",
    ".nd2": "nikon",
}
IMAGE_SUFFIXES = tuple(_FORMATS)


@contextmanager
def open_stacks(path: str | Path, axes: str | None = None) -> Iterator[list[Stack]]:
    """Every series of a file, with each stage position as a series of its own.

    `axes`, such as "TYX", replaces what a TIFF says (or fails to say) about its axes.
    """
    path = existing(path)
    kind = _FORMATS.get(path.suffix.lower())
    if kind is None:
        raise UserError(f"{path} is not an image. These are read: {', '.join(IMAGE_SUFFIXES)}.")
    reader = importlib.import_module(f"zoo.io.formats.{kind}")
    with ExitStack() as resources:
        with reading(path):
            options = {"axes": axes} if kind == "tiff" else {}
            stacks = [
                dataclasses.replace(stack, position=position)
                for stack in reader.list_stacks(path, resources, **options)
                for position in stack.positions()
            ]
        if not stacks:
            raise UserError(f"{path} holds no image. Check that it was copied whole.")
        yield stacks


def read_image(path: str | Path) -> np.ndarray:
    """One 2D picture as (C, Y, X), in the file's own data type."""
    with open_stacks(path) as stacks:
        return only_picture(stacks)


def only_picture(stacks: list[Stack]) -> np.ndarray:
    stack = stacks[0]
    extents = {"series": len(stacks), "time points": stack.time_points, "planes": stack.planes}
    for what, count in extents.items():
        if count > 1:
            raise UserError(
                f"{stack.path} holds {count} {what}, where one 2D picture is needed. Save each as "
                "its own file, or use `cytozoo analyze nuclei`, which reads stacks."
            )
    return stack.read()[:, 0]


def read_labels(path: str | Path) -> np.ndarray:
    """A label image as int32 with 0 for background, in the shape in which it was saved.

    A palette image gives its indices; in a colour image each colour but black is a label.
    """
    path = existing(path)
    with reading(path):
        if _FORMATS.get(path.suffix.lower()) == "tiff":
            import tifffile

            with tifffile.TiffFile(path) as file:
                labels, colour = file.asarray(), file.series[0].axes.endswith("S")
        else:
            from zoo.io.formats.picture import read_indices

            labels = read_indices(path)
            colour = labels.ndim == 3
    if colour:
        labels = _label_colours(labels)
    if labels.min(initial=0) < 0 or (labels.dtype.kind == "f" and np.any(labels % 1 != 0)):
        raise UserError(f"{path} is not a label image: its values must be whole and not negative.")
    return labels.astype(np.int32, copy=False)


def write_labels(path: str | Path, labels: np.ndarray, axes: str | None = None) -> None:
    """Save (Y, X), (Z, Y, X) or (T, Z, Y, X) labels as a compressed TIFF: 16-bit, unless 8 or too many."""
    import tifffile

    dtype = np.dtype(np.uint16 if labels.max(initial=0) <= np.iinfo(np.uint16).max else np.uint32)
    if labels.dtype == np.uint8:
        dtype = labels.dtype
    if labels.dtype.kind == "i" and labels.itemsize == dtype.itemsize:
        labels = labels.view(dtype)  # spares a copy of a very large image
    with atomic(Path(path)) as temporary:
        tifffile.imwrite(
            temporary,
            (labels[plane].astype(dtype, copy=False) for plane in np.ndindex(labels.shape[:-2])),
            shape=labels.shape,
            dtype=dtype,
            photometric="minisblack",
            compression="zlib",
            compressionargs={"level": 1},
            metadata={"axes": axes or "TZYX"[-labels.ndim :]},
        )


def _label_colours(picture: np.ndarray) -> np.ndarray:
    samples = picture[..., : 3 if picture.shape[-1] >= 3 else 1].astype(np.int64)
    if np.all(samples == samples[..., :1]):
        return samples[..., 0]
    codes = samples @ np.array([2**32, 2**16, 1])
    return np.searchsorted(np.union1d(codes, [0]), codes)
