"""PNG, JPEG and BMP."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image

from zoo.io.stack import Stack

# Pillow's own limit is below a slide scan; `Stack.read` applies ours from the header.
Image.MAX_IMAGE_PIXELS = None

_GREY_MODES = ("1", "L", "I", "I;16", "I;16B", "F")


def list_stacks(path: Path, resources: ExitStack) -> Iterator[Stack]:
    image = resources.enter_context(Image.open(path))
    sizes = {"Y": image.height, "X": image.width}
    if image.mode in _GREY_MODES:
        yield Stack(path, sizes, lambda _: np.array(image))
    else:
        yield Stack(path, {**sizes, "S": 3}, lambda _: _read_colour(path, image), colour=True)


def read_indices(path: Path) -> np.ndarray:
    """The stored values, with no palette applied."""
    with Image.open(path) as image:
        return np.array(image)


def _read_colour(path: Path, image: Image.Image) -> np.ndarray:
    if image.format == "PNG" and image.mode in ("RGB", "RGBA"):
        # Pillow would cut 16-bit colour down to 8 bits.
        import imagecodecs

        pixels = imagecodecs.png_decode(path.read_bytes())
        return pixels[..., :3] if pixels.shape[-1] >= 3 else pixels[..., [0, 0, 0]]
    if image.format == "JPEG" and image.mode == "RGB":
        # Three times as quick as Pillow, and laid out as the planes that a stack gives.
        import cv2

        blue_first = cv2.imdecode(
            np.fromfile(path, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
        )
        if blue_first is None:
            raise OSError("it is cut short or damaged")
        planes = np.empty((3, *blue_first.shape[:2]), np.uint8)
        cv2.split(blue_first, list(planes[::-1]))
        return np.moveaxis(planes, 0, -1)
    return np.array(image.convert("RGBA"))[..., :3]
