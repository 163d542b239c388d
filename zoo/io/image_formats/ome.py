"""OME-TIFF, in one file or several. Each plane is read from the file and page that the XML names."""

import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

import numpy as np
from tifffile import TiffFile, TiffPage

from zoo.errors import UserError
from zoo.io.damage import report_damage
from zoo.io.image_formats.ome_sets import OmeSet
from zoo.io.image_formats.ome_xml import NO_FILE, OmeImage
from zoo.io.image_formats.stack import Calibration, MissingPlanesError, Stack
from zoo.io.image_formats.tiff import check_axes, check_page, is_colour, open_checked

Result = TypeVar("Result")

_SUBDIVISIONS = {"T": "t", "C": "c", "Z": "z"}
_REMEMBERED_FILES = 16


def list_stacks(
    files: OmeSet, resources: ExitStack, axes: str | None = None, own_planes: bool = False
) -> Iterator[Stack]:
    """The images that `files.path` stands for, or else those of which it holds a part."""
    path, reader = files.path, _PageReader(files, resources)
    held = [image for image in files.images if files.own.intersection(image.files)]
    if not held:
        raise UserError(f"{path} is part of an OME-TIFF set that does not list it. Restore the files' names.")
    if not (own_planes or files.is_one_file):
        held = [image for image in held if files.find_first_file(image) == path] or held
        # One file of the set reports the images that have no file.
        if next(filter(None, map(files.find_first_file, files.images)), None) == path:
            held += [image for image in files.images if files.find_first_file(image) is None]
    for image in held:
        planes = _crop_to_own(files, image) if own_planes and not files.is_one_file else image.planes
        yield _describe(path, image, planes, reader, axes)


class _PageReader:
    def __init__(self, files: OmeSet, resources: ExitStack) -> None:
        self._files = files
        self.own = open_checked(files.path, resources)
        self._open = functools.lru_cache(_REMEMBERED_FILES)(TiffFile)

    def apply(self, action: Callable[[TiffPage], Result], image: OmeImage, file: int, number: int) -> Result:
        """Gives `action` a page while its file is open. A set may have too many to keep all open."""
        if file == NO_FILE:
            raise MissingPlanesError(self._files.path)
        if (path := self._files.locate(image.files[file])) is None:
            raise MissingPlanesError(self._files.path, f"the file {image.files[file].name} is missing")
        with report_damage(path), ExitStack() as resources:
            tiff = self.own if path == self._files.path else resources.enter_context(self._open(path))
            if tiff.filehandle.closed:
                tiff.filehandle.open()
            if number >= len(tiff.pages):
                raise MissingPlanesError(self._files.path)
            check_page(path, page := tiff.pages[number].aspage())
            return action(page)


def _crop_to_own(files: OmeSet, image: OmeImage) -> np.ndarray:
    """The planes and time points of which this file holds a channel."""
    is_own = np.isin(image.planes[..., 0], [at for at, file in enumerate(image.files) if file in files.own])
    planes = image.planes
    for place, axis in enumerate(image.sizes):
        if axis != "C" and is_own.any():
            planes = planes.compress(is_own.any(axis=tuple({0, 1, 2} - {place})), axis=place)
    return planes


def _describe(
    path: Path, image: OmeImage, planes: np.ndarray, reader: _PageReader, axes: str | None
) -> Stack:
    outer: dict[str, int] = {}
    for axis, size in zip(image.sizes, planes.shape, strict=False):
        within = image.subdivisions.get(axis, 1)
        outer |= {axis: size // within, _SUBDIVISIONS[axis]: within} if size % within == 0 else {axis: size}
    outer = {axis: size for axis, size in outer.items() if size > 1}
    page = _find_sample_page(image, planes, reader)
    sizes = outer | dict(zip(page.axes, page.shape, strict=True))
    if axes is not None:
        sizes = dict(zip(check_axes(path, axes, tuple(sizes.values())), sizes.values(), strict=True))
    fetch = functools.partial(_fetch, reader, image, planes.reshape(*outer.values(), 2), tuple(sizes))
    # A picture that was cropped or resized keeps its old description, whose scale may no longer hold.
    is_current = (page.imagelength, page.imagewidth) == image.plane_shape
    calibration = image.calibration if is_current else Calibration()
    colour = "S" in sizes and is_colour(page)
    return Stack(path, sizes, fetch, image.name, image.channel_names, calibration, colour)


def _find_sample_page(image: OmeImage, planes: np.ndarray, reader: _PageReader) -> TiffPage:
    for file, number in planes.reshape(-1, 2):
        with suppress(MissingPlanesError):
            return reader.apply(lambda page: page, image, int(file), int(number))
    return reader.own.pages.first


def _fetch(
    reader: _PageReader, image: OmeImage, planes: np.ndarray, axes: tuple[str, ...], index: Mapping[str, int]
) -> np.ndarray:
    key = tuple(index.get(axis, slice(None)) for axis in axes)
    wanted = planes[key[: planes.ndim - 1]].reshape(-1, 2).tolist()
    pages = [reader.apply(TiffPage.asarray, image, *plane)[key[planes.ndim - 1 :]] for plane in wanted]
    return np.stack(pages) if len(pages) > 1 else pages[0]
