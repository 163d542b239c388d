"""A TIFF whose pages run over more than time: OME-TIFF, or an ImageJ or tifffile hyperstack."""

import json
import re
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from tifffile import TiffFile

from zoo.errors import UserError
from zoo.io.image_formats.tiff import list_stacks

MOST_CHANNELS = 4
"""More pages than these along a lone axis are frames, whatever the file calls them."""
BRIGHTER = 1.2


def is_hyperstack(file: TiffFile) -> bool:
    """Whether its metadata says that its pages are not one run of frames."""
    page = file.pages.first
    if images := re.findall(r"<(?:\w+:)?Pixels\b[^>]*>", file.ome_metadata or ""):
        sizes = {axis: int(size) for axis, size in re.findall(r"Size([ZCT])=.(\d+)", images[0])}
        sizes["C"] = sizes.get("C", 1) // page.samplesperpixel
        if 1 < sizes["C"] <= MOST_CHANNELS:
            return True
        axes = [len(images), *sizes.values()]
    elif imagej := file.imagej_metadata:
        axes = [imagej.get(name, 1) for name in ("frames", "slices", "channels")]
    elif file.is_shaped and page.description.startswith("{"):
        shape = [size for size in json.loads(page.description)["shape"] if size > 1]
        axes = shape[: -page.ndim]
    else:
        return False
    return sum(size > 1 for size in axes) > 1


def open_channel(
    path: Path, file: TiffFile, resources: ExitStack, channel: int | None
) -> tuple[int, Callable[[int], np.ndarray], list[str]]:
    """The number of frames, a function that reads one, and a note of the channel that was chosen.

    Args:
        path: A hyperstack.
        file: The same, opened.
        resources: Holds what must stay open.
        channel: From 1. Without it the brightest, since transmitted light fills the field.
    """
    stack, *others = list_stacks(path, resources, "TCYX" if file.series[0].axes == "QQYX" else None)
    axes = [axis for axis, size in stack.sizes.items() if size > 1 and axis not in "CYXS"]
    if others or len(axes) > 1:
        raise UserError(
            f"{path} holds several positions or focal planes at each time. "
            "Save each as a recording of its own."
        )

    def read(frame: int, channel: int) -> np.ndarray:
        index = {axis: 0 for axis in stack.sizes if axis not in "YXS"} | dict.fromkeys(axes, frame)
        return np.squeeze(stack.fetch(index | ({"C": channel - 1} if "C" in index else {})))

    channels, notes = range(1, stack.sizes.get("C", 1) + 1), []
    if channel is None:
        channel = _find_brightest(path, [read(0, number) for number in channels])
        notes = [f"Of its {len(channels)} channels the brightest is read, which is number {channel}."]
    elif channel not in channels:
        raise UserError(
            f"image_channel={channel}: {path} has {len(channels)} channels.",
            setting="image_channel",
            remedy="Choose one of them.",
        )
    return stack.sizes[axes[0]] if axes else 1, lambda frame: read(frame, channel), notes


def _find_brightest(path: Path, pictures: list[np.ndarray]) -> int:
    levels = np.array([np.median(picture) for picture in pictures])
    # Channels of real numbers are quantities such as phase and amplitude, whose levels do not compare.
    if pictures[0].dtype.kind == "f" or np.count_nonzero(BRIGHTER * levels >= levels.max()) != 1:
        raise UserError(
            f"{path} has several channels, and none is plainly the bright-field one. Save that one alone, "
            "or give its number as image_channel.",
            setting="image_channel",
        )
    return int(levels.argmax()) + 1
