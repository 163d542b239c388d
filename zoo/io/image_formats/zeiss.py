"""Zeiss CZI. Each scene is a series, with its mosaic tiles put in place.

The releases of czifile that do this themselves need a newer Python than 3.11.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

import imagecodecs
import numpy as np
from czifile import CziFile
from czifile.czifile import DirectoryEntryDV

from zoo.io import limits
from zoo.io.image_formats.stack import COLOURS, Calibration, MissingPlanesError, Stack, micrometres

# In a CZI, S is the scene and 0 the samples of a colour pixel.
_RENAME = {"S": "P", "0": "S"}
_SPARSEST_MOSAIC = 1000
_ZSTD, _ZSTD_WITH_HEADER = 5, 6
_LOW_BYTES_FIRST = b"\x01\x01"


def list_stacks(path: Path, resources: ExitStack) -> Iterator[Stack]:
    file = resources.enter_context(CziFile(str(path)))
    names, calibration = describe_image(ElementTree.fromstring(file.metadata() or "<none/>"))
    axes = [_RENAME.get(axis, axis) for axis in file.axes]
    # The other subblocks are a pyramid's reduced copies.
    tiles = [
        _Tile(block, axes) for block in file.filtered_subblock_directory if block.stored_shape == block.shape
    ]
    scenes = defaultdict(list)
    for tile in tiles:
        scenes[tile.start["P"]].append(tile)
    # A scene that was stopped early lacks time points or channels that the others have.
    times = {tile.start["T"] for tile in tiles}
    samples = dict(sorted((tile.start["C"], min(tile.size["S"], len(COLOURS))) for tile in tiles))
    for _, own in sorted(scenes.items()):
        scene = _Scene(path, own, range(min(times), max(times) + 1), samples)
        yield Stack(
            path, scene.sizes, scene.fetch, "", scene.name_channels(names), calibration, scene.is_colour
        )


def describe_image(metadata: ElementTree.Element) -> tuple[list[str], Calibration]:
    """The channels' names and the calibration."""
    channels = metadata.findall(".//Information/Image/Dimensions/Channels/Channel")
    steps = (metadata.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "XYZ")
    names = [channel.findtext("Fluor") or channel.get("Name", "") for channel in channels]
    return names, Calibration(*(micrometres(step, "m") for step in steps))


class _Tile:
    """A subblock, with its start and size along each axis."""

    def __init__(self, block: DirectoryEntryDV, axes: list[str]) -> None:
        self.block = block
        self.start = dict.fromkeys("PTCZ", 0) | dict(zip(axes, block.start, strict=True))
        self.size = dict.fromkeys("PTCZ", 1) | dict(zip(axes, block.shape, strict=True))


class _Scene:
    """Each channel has its own pixel type, and may be grey or colour: `samples` says which."""

    def __init__(self, path: Path, tiles: list[_Tile], times: range, samples: Mapping[int, int]) -> None:
        self._path, self._samples = path, samples
        self._outer = [*(axis for axis in tiles[0].start if axis not in "TCZYXS"), "T"]
        self._origin, extent = {}, {}
        for axis in (*self._outer, *"ZYX"):
            self._origin[axis] = min(tile.start[axis] for tile in tiles)
            extent[axis] = max(tile.start[axis] + tile.size[axis] for tile in tiles) - self._origin[axis]
        if math.prod(extent.values()) > _SPARSEST_MOSAIC * sum(math.prod(t.size.values()) for t in tiles):
            raise ValueError("its tiles lie far apart")
        self._origin["T"], extent["T"] = times.start, len(times)
        limits.PLANES.check(path, len(times))

        self.is_colour = set(samples.values()) == {len(COLOURS)}
        depth = {"C": len(samples), "S": len(COLOURS)} if self.is_colour else {"C": sum(samples.values())}
        self.sizes = {axis: extent[axis] for axis in self._outer} | depth | {a: extent[a] for a in "ZYX"}
        self._dtype = np.result_type(*{np.dtype(tile.block.dtype).base for tile in tiles})
        _spread_reference_planes(tiles, self._origin["Z"], extent["Z"])
        self._tiles = defaultdict(list)
        for tile in tiles:
            self._tiles[*(tile.start[axis] - self._origin[axis] for axis in self._outer)].append(tile)
        self._whole = dict.fromkeys(samples, 1)
        for place in self._tiles.values():
            for (channel, _), count in _count_tiles(place).items():
                self._whole[channel] = max(self._whole[channel], count)

    def name_channels(self, names: list[str]) -> tuple[str, ...]:
        """The file lists every channel of the experiment, of which an export may hold only some."""
        by_number = dict(
            zip(self._samples, names, strict=True) if len(names) == len(self._samples) else enumerate(names)
        )
        return tuple(
            name
            for channel, samples in self._samples.items()
            for name in (COLOURS if samples > 1 else [by_number.get(channel, "")])
        )

    def fetch(self, index: Mapping[str, int]) -> np.ndarray:
        tiles = self._tiles[*(index[axis] for axis in self._outer)]
        counts, shape = _count_tiles(tiles), [self.sizes[axis] for axis in "ZYX"]
        planes = range(self._origin["Z"], self._origin["Z"] + shape[0])
        if any(counts[channel, z] < whole for channel, whole in self._whole.items() for z in planes):
            raise MissingPlanesError(self._path)
        pixels = np.zeros((sum(self._samples.values()), *shape), self._dtype)
        for tile in tiles:
            first = sum(samples for channel, samples in self._samples.items() if channel < tile.start["C"])
            values = _decode(tile.block).reshape(-1, *(tile.size[axis] for axis in "YXS"))
            values = values[..., : len(COLOURS)]
            start = np.array([first, *(tile.start[axis] - self._origin[axis] for axis in "ZYX")])
            size = [values.shape[-1], *(tile.size[axis] for axis in "ZYX")]
            pixels[tuple(map(slice, start, start + size))] = np.moveaxis(values, -1, 0)
        return pixels


def _spread_reference_planes(tiles: list[_Tile], first: int, count: int) -> None:
    """A channel that was taken at one plane within a z stack holds for all its planes."""
    planes = defaultdict(set)
    for channel, z in _count_tiles(tiles):
        planes[channel].add(z)
    for tile in tiles:
        if len(planes[tile.start["C"]]) == 1 and first < tile.start["Z"] < first + count - 1:
            tile.start["Z"], tile.size["Z"] = first, count


def _count_tiles(tiles: list[_Tile]) -> Counter[tuple[int, int]]:
    """For each channel and plane."""
    return Counter((tile.start["C"], tile.start["Z"] + z) for tile in tiles for z in range(tile.size["Z"]))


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
    return blue_first[..., 2::-1] if block.shape[-1] >= 3 else blue_first
