"""PNG, JPEG and BMP."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from zoo.errors import UserError
from zoo.io import limits
from zoo.io.image_formats.stack import Stack

# Pillow's own limit is below a slide scan; ours is applied from the header.
Image.MAX_IMAGE_PIXELS = None

_GREY_MODES = ("1", "L", "I", "I;16", "I;16B", "F")
# For each EXIF orientation: whether rows become columns, then the steps down and across.
_UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def list_stacks(path: Path, resources: ExitStack) -> Iterator[Stack]:
    image = resources.enter_context(_open(path))
    if image.format != "MPO" and getattr(image, "is_animated", False):  # a camera's MPO adds previews
        raise UserError(f"{path} is an animation. Save it as a TIFF stack, or as a picture for each frame.")
    # Pillow decodes a whole PNG to look for EXIF data that its header does not have.
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in image.info else 1
    is_turned, down, across = _UPRIGHT.get(orientation, (False, 1, 1))
    is_colour = image.mode not in _GREY_MODES

    def fetch(_: object) -> np.ndarray:
        pixels = _read_colour(path, image) if is_colour else np.array(image)
        return (pixels.swapaxes(0, 1) if is_turned else pixels)[::down, ::across]

    height, width = image.size if is_turned else image.size[::-1]
    yield Stack(path, {"Y": height, "X": width} | ({"S": 3} if is_colour else {}), fetch, colour=is_colour)


def read_stored(path: Path) -> tuple[np.ndarray, bool, np.ndarray | None]:
    """The values, whether their last axis is colour, and any palette, which is not applied."""
    with _open(path) as image:
        palette = np.reshape(image.getpalette() or [], (-1, 3)) if image.mode == "P" else None
        values = _read_deep_png(path) if _may_be_deep(image) else np.array(image)
    return values, values.ndim == 3, palette


def _open(path: Path) -> Image.Image:
    with Image.open(path) as image:
        limits.PIXELS.check(path, image.height * image.width)
        image.verify()  # a PNG's checksums, which decoding alone passes over
    return Image.open(path)


def _may_be_deep(image: Image.Image) -> bool:
    """Pillow would cut 16-bit colour down to 8 bits."""
    return image.format == "PNG" and image.mode in ("RGB", "RGBA")


def _read_deep_png(path: Path) -> np.ndarray:
    import imagecodecs

    return imagecodecs.png_decode(path.read_bytes())


def _read_colour(path: Path, image: Image.Image) -> np.ndarray:
    if _may_be_deep(image):
        pixels = _read_deep_png(path)
        return pixels[..., :3] if pixels.shape[-1] >= 3 else pixels[..., [0, 0, 0]]
    if image.format == "JPEG" and image.mode == "RGB":
        # Three times as quick as Pillow, and laid out as the planes that a stack gives.
        import cv2

        flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
        if (blue_first := cv2.imdecode(np.fromfile(path, np.uint8), flags)) is None:
            raise OSError("it is cut short or damaged")
        planes = np.empty((3, *blue_first.shape[:2]), np.uint8)
        cv2.split(blue_first, list(planes[::-1]))
        return np.moveaxis(planes, 0, -1)
    return np.array(image.convert("RGBA"))[..., :3]
