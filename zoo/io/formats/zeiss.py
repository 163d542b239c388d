"""Zeiss CZI. Each scene is a series, with its mosaic tiles put in place."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

import imagecodecs
import numpy as np
from czifile import CziFile
from czifile.czifile import DirectoryEntryDV

from zoo.io.stack import Calibration, Stack, micrometres

# In a CZI, S is the scene and 0 the samples of a colour pixel.
_RENAME = {"S": "P", "0": "S"}
_SPARSEST_MOSAIC = 1000
_ZSTD, _ZSTD_WITH_HEADER = 5, 6
_LOW_BYTES_FIRST = b"\x01\x01"


def list_stacks(path: Path, resources: ExitStack) -> Iterator[Stack]:
    file = resources.enter_context(CziFile(str(path)))
    metadata = ElementTree.fromstring(file.metadata() or "<none/>")
    channels = metadata.findall(".//Information/Image/Dimensions/Channels/Channel")
    names = tuple(channel.findtext("Fluor") or channel.get("Name", "") for channel in channels)
    calibration = Calibration(
        *(micrometres(metadata.findtext(f".//Scaling/Items/Distance[@Id='{a}']/Value"), "m") for a in "XYZ")
    )
    axes = [_RENAME.get(axis, axis) for axis in file.axes]
    scenes = defaultdict(list)
    for block in file.filtered_subblock_directory:
        if block.stored_shape == block.shape:  # the others are a pyramid's reduced copies
            scenes[block.start[axes.index("P")] if "P" in axes else 0].append(block)
    for _, blocks in sorted(scenes.items()):
        starts = np.array([block.start for block in blocks])
        origin = starts.min(axis=0)
        extent = (starts + [block.shape for block in blocks]).max(axis=0) - origin
        sizes = dict(zip(axes, extent.tolist(), strict=True))
        if math.prod(sizes.values()) > _SPARSEST_MOSAIC * sum(math.prod(block.shape) for block in blocks):
            raise ValueError("its tiles lie far apart")
        fetch = functools.partial(_fetch, blocks, origin, sizes)
        yield Stack(path, sizes, fetch, "", names, calibration, colour=sizes["S"] > 1)


def _fetch(
    blocks: list[DirectoryEntryDV], origin: np.ndarray, sizes: Mapping[str, int], index: Mapping[str, int]
) -> np.ndarray:
    pixels = np.zeros(
        [1 if axis in index else size for axis, size in sizes.items()], np.dtype(blocks[0].dtype).base
    )
    corner = origin + [index.get(axis, 0) for axis in sizes]
    for block in blocks:
        start = block.start - corner
        if np.all((start >= 0) & (start < pixels.shape)):
            pixels[tuple(map(slice, start, start + block.shape))] = _decode(block)
    return pixels


def _decode(block: DirectoryEntryDV) -> np.ndarray:
    """czifile predates Zstandard, which current versions of ZEN write."""
    if block.compression not in (_ZSTD, _ZSTD_WITH_HEADER):
        return block.data_segment().data()
    data = block.data_segment().data(raw=True)
    header = data[: data[0]] if block.compression == _ZSTD_WITH_HEADER else b""
    decoded = np.frombuffer(imagecodecs.zstd_decode(data[len(header) :]), np.uint8)
    if header[1:] == _LOW_BYTES_FIRST:
        decoded = decoded.reshape(2, -1).T.ravel()
    blue_first = decoded.view(np.dtype(block.dtype).base).reshape(block.shape)
    return blue_first[..., 2::-1] if block.shape[-1] == 3 else blue_first
