"""What OME-XML says: the images, their axes, and the file and page of each plane."""

import math
import struct
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO
from xml.etree.ElementTree import Element

import numpy as np

from zoo.io import limits
from zoo.io.image_formats.stack import Calibration, micrometres
from zoo.io.text import decode_text

COMPANION_SUFFIX = ".ome"
DESCRIPTION_TAG = 270
NO_FILE = -1
_TAIL_BYTES = 32
_BIG_TIFF = 43


@dataclass(frozen=True)
class FileReference:
    """A file as a TiffData element names it. Both are empty for the file that holds the XML."""

    uuid: str = ""
    name: str = ""


class OmeImage:
    """An Image element. `files` lists the files of its planes, each once."""

    def __init__(self, path: Path, element: Element, root: Element) -> None:
        self.name = element.get("Name", "")
        self._path, self._element, self._root = path, element, root
        self._pixels = element.findall("{*}Pixels")[0]
        self._blocks = self._pixels.findall("{*}TiffData") or [Element("TiffData")]
        self._references = list(map(_read_reference, self._blocks))
        self.files = list(dict.fromkeys(self._references))

    @property
    def plane_shape(self) -> tuple[int, int]:
        return int(self._pixels.attrib["SizeY"]), int(self._pixels.attrib["SizeX"])

    @property
    def channel_names(self) -> tuple[str, ...]:
        return tuple(c.get("Name") or c.get("Fluor") or "" for c in self._pixels.findall("{*}Channel"))

    @property
    def calibration(self) -> Calibration:
        get = self._pixels.get
        return Calibration(
            *(micrometres(get(f"PhysicalSize{a}"), get(f"PhysicalSize{a}Unit") or "um") for a in "XYZ")
        )

    @cached_property
    def sizes(self) -> dict[str, int]:
        """T, C and Z, the slowest first. The samples of a colour pixel share a page, and count as one."""
        order = self._pixels.attrib["DimensionOrder"][:1:-1]
        sizes = {axis: int(self._pixels.attrib[f"Size{axis}"]) for axis in order}
        samples = [int(channel.get("SamplesPerPixel", 1)) for channel in self._pixels.findall("{*}Channel")]
        sizes["C"] = max(1, sizes["C"] // max(samples, default=1))
        limits.PLANES.check(self._path, math.prod(sizes.values()))
        return sizes

    @cached_property
    def planes(self) -> np.ndarray:
        """Over `sizes`, a pair for each plane: its file's place in `files` or `NO_FILE`, and its page."""
        shape, numbers = tuple(self.sizes.values()), {file: at for at, file in enumerate(self.files)}
        planes = np.full((math.prod(shape), 2), NO_FILE)
        runs = []
        for block, reference in zip(self._blocks, self._references, strict=True):
            first = [int(block.get(f"First{axis}", 0)) for axis in self.sizes]
            if all(0 <= at < size for at, size in zip(first, shape, strict=True)):
                # Without a count, a block is the one page that it names, or else all of its file.
                count = block.get("PlaneCount") or block.get("NumPlanes") or int("IFD" in block.attrib)
                start = (first[0] * shape[1] + first[1]) * shape[2] + first[2]
                runs.append((start, int(count) or len(planes), numbers[reference], int(block.get("IFD", 0))))
        for start, count, file, page in sorted(runs):
            run = planes[start : start + count]
            run[:, 0], run[:, 1] = file, page + np.arange(len(run))
        planes = planes.reshape(*shape, 2)
        _drop_repeats(np.moveaxis(planes, list(self.sizes).index("T"), 0))
        return planes

    @cached_property
    def subdivisions(self) -> dict[str, int]:
        """Modulo annotations: how many tiles, angles or lifetime bins lie within each step of T, C or Z."""
        own = {reference.get("ID") for reference in self._element.findall("{*}AnnotationRef")}
        sizes = {}
        for annotation in self._root.findall("{*}StructuredAnnotations/*") if own else ():
            for axis in "TCZ" if annotation.get("ID") in own else "":
                for along in annotation.findall(f".//{{*}}ModuloAlong{axis}"):
                    span = float(along.get("End", 0)) - float(along.get("Start", 0))
                    steps = round(span / float(along.get("Step", 1))) + 1
                    sizes[axis] = len(along.findall("{*}Label")) or steps
        return sizes


def read_ome_xml(path: Path, most_bytes: int | None = None) -> str:
    """The OME-XML of a TIFF or a companion file, or nothing.

    Every input is asked, so this reads a few bytes where tifffile would parse all the tags.

    Args:
        path: any file.
        most_bytes: how much of the XML's beginning is wanted. By default, all.
    """
    with path.open("rb") as file:
        is_companion = path.suffix.lower() == COMPANION_SUFFIX
        try:
            start, size = (0, path.stat().st_size) if is_companion else _find_description(file)
            file.seek(start + max(0, size - _TAIL_BYTES))
        except (struct.error, OverflowError, OSError, ValueError):
            return ""  # the TIFF reader says what is wrong with it
        if not file.read(min(size, _TAIL_BYTES)).rstrip(b"\0 \t\r\n").endswith(b"OME>"):
            return ""
        limits.TEXT_BYTES.check(path, size)
        file.seek(start)
        return decode_text(file.read(min(size, most_bytes or size)).strip(b"\0 \t\r\n"), "replace")


def _find_description(file: BinaryIO) -> tuple[int, int]:
    """The offset and length of the first page's first ImageDescription."""
    header = file.read(16)
    if (order := {b"II": "<", b"MM": ">"}.get(header[:2])) is None:
        return 0, 0
    is_big = struct.unpack_from(f"{order}H", header, 2)[0] == _BIG_TIFF
    offset, counter = ("Q", struct.Struct(f"{order}Q")) if is_big else ("I", struct.Struct(f"{order}H"))
    file.seek(struct.unpack_from(order + offset, header, 8 if is_big else 4)[0])
    (count,) = counter.unpack(file.read(counter.size))
    tag = struct.Struct(f"{order}HH{offset}{offset}")
    tags = tag.iter_unpack(file.read(min(count, 2**16) * tag.size))
    return next(((start, size) for code, _, size, start in tags if code == DESCRIPTION_TAG), (0, 0))


def _read_reference(block: Element) -> FileReference:
    uuid = next((child for child in block if child.tag.endswith("UUID")), None)
    if uuid is None:
        return FileReference()
    return FileReference((uuid.text or "").strip(), uuid.get("FileName", ""))


def _drop_repeats(by_time: np.ndarray) -> None:
    """Micro-Manager points a plane that it did not acquire at an earlier time point's page."""
    pages = (by_time[..., 0] << 32 | by_time[..., 1]).reshape(len(by_time), -1)
    _, first, same = np.unique(pages.ravel(), return_index=True, return_inverse=True)
    first_time = (first[same] // pages.shape[1]).reshape(by_time.shape[:-1])
    by_time[first_time < np.arange(len(by_time))[:, None, None]] = NO_FILE
