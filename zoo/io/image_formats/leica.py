"""Leica LIF."""

import functools
import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from liffile import LifFile, LifImage

from zoo.io.image_formats.stack import Calibration, MissingPlanesError, Stack, micrometres


def list_stacks(path: Path, resources: ExitStack) -> Iterator[Stack]:
    for image in resources.enter_context(LifFile(path)).images:
        if not isinstance(image, LifImage):
            continue  # FLIM histograms are not pictures
        # An xz scan is analysed in the planes in which it was taken, so its rows run along z.
        sideways = "Z" in image.frames.frame_dims
        rename = {"Z": "Y", "Y": "Z"} if sideways else {}
        sizes = {rename.get(axis, axis): size for axis, size in image.sizes.items()}
        steps = {
            rename.get(axis, axis): micrometres(positions[1] - positions[0], "m")
            for axis, positions in image.coords.items()
            if axis in ("X", "Y", "Z") and len(positions) > 1
        }
        yield Stack(
            path,
            sizes,
            functools.partial(_fetch, path, image),
            name=image.name,
            channel_names=_dye_names(image),
            calibration=Calibration(steps.get("X"), steps.get("Y"), steps.get("Z")),
            colour="S" in sizes,
            note="An xz scan: y in the tables runs along the optical axis." if sideways else "",
        )


def _fetch(path: Path, image: LifImage, index: Mapping[str, int]) -> np.ndarray:
    outer = {axis: size for axis, size in image.sizes.items() if axis not in image.frames.frame_dims}
    free = {axis: size for axis, size in outer.items() if axis not in index}
    places = [{**index, **dict(zip(free, at, strict=True))} for at in np.ndindex(*free.values())]
    # The pixels of a scan that was stopped end early, and what follows them is another image.
    last = np.ravel_multi_index([places[-1][axis] for axis in outer], list(outer.values())) if outer else 0
    if (last + 1) * math.prod(image.frames.frame_shape) * image.dtype.itemsize > image.memory_block.size:
        raise MissingPlanesError(path)
    return np.stack([image.frame(out=None, **place) for place in places])


def _dye_names(image: LifImage) -> tuple[str, ...]:
    """The dye of each active detector, in scanning order. `Stack.names` drops a list that does not fit."""
    scans = image.xml_element.findall(".//LDM_Block_Sequential_List/ATLConfocalSettingDefinition")
    names = []
    for scan in scans or image.xml_element.findall(".//ATLConfocalSettingDefinition")[:1]:
        dyes = {band.get("Channel"): band.get("DyeName", "") for band in scan.iter("MultiBand")}
        active = (d.get("Channel") for d in scan.iter("Detector") if d.get("IsActive") == "1")
        names += [dyes.get(channel, "").removeprefix("Leica/") for channel in active]
    return tuple(names)
