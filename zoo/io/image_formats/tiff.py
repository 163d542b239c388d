"""Plain TIFF, ImageJ hyperstacks and Zeiss LSM."""

import functools
import html
import json
import logging
import math
import operator
import re
import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG, RESUNIT, TiffFile, TiffPage, TiffPageSeries

from zoo.errors import UserError
from zoo.io import limits
from zoo.io.image_formats.ome_xml import DESCRIPTION_TAG
from zoo.io.image_formats.stack import Calibration, MissingPlanesError, Stack, micrometres

_UNNAMED_AXES = "QI"
# Drawing programs store a print resolution in the same tags; no microscope's pixel is this large.
_PRINTED_PIXEL_UM = 20.0
_PAGES_AS_Z = (
    "The file does not say what its pages are. They were read as z; axes=TYX or axes=CYX changes that."
)
logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # an error or a note says what it would


def list_stacks(path: Path, resources: ExitStack, axes: str | None = None) -> Iterator[Stack]:
    file = _open_whole(path, resources)
    for number, series in enumerate(file.series):
        if number > 0 and series.keyframe.is_reduced:
            continue
        if series.kind == "ome" and any(page is None or page.parent is not file for page in series.pages):
            raise MissingPlanesError(path, "some of its planes are absent, or in other files")
        letters, is_assumed = _name_axes(path, series, axes)
        sizes = dict(zip(letters, series.shape, strict=True))
        fetch = functools.partial(_fetch, file, series, letters)
        colour = "S" in sizes and is_colour(series.keyframe)
        if (palette := palette_of(series.keyframe)) is not None:
            sizes["S"], colour = 3, True
            fetch = functools.partial(_fetch_through, palette, fetch)
        name, note = series.name or "", _PAGES_AS_Z if is_assumed else ""
        yield Stack(path, sizes, fetch, name, *_describe(file, series), colour, note, is_z_assumed=is_assumed)


def read_stored(path: Path) -> tuple[np.ndarray, bool, np.ndarray | None]:
    """The values, whether their last axis is colour, and any palette, which is not applied."""
    with ExitStack() as resources:
        file = _open_whole(path, resources)
        series = next((series for series in file.series if series.keyframe.parent is file), file.series[0])
        if any(page is None for page in series.pages):
            raise MissingPlanesError(path)
        limits.VALUES.check(path, series.size)
        values = series.asarray()
        # Three or four planes of labels pass for planar colour in a file that tifffile wrote.
        is_planar = series.axes == "SYX" and series.kind != "shaped"
        values = np.moveaxis(values, 0, -1) if is_planar else values
        return values, is_planar or series.axes.endswith("S"), palette_of(series.keyframe)


def palette_of(page: TiffPage) -> np.ndarray | None:
    """The colour of each index. ImageJ's palette is only a way to display intensities."""
    if page.photometric != PHOTOMETRIC.PALETTE or page.parent.is_imagej or page.parent.is_ome:
        return None
    palette = np.asarray(page.colormap).T
    return (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)


def has_lost_pages(file: TiffFile) -> bool:
    """Each page points to the next, and the last one to none."""
    handle, size = file.filehandle, file.tiff.offsetsize
    handle.seek(file.pages.next_page_offset or 0)
    return any(pointer := handle.read(size)) or len(pointer) < size


def check_page(path: Path, page: TiffPage) -> None:
    """tifffile fills with zeros the strips and tiles that a page does not list."""
    limits.PIXELS.check(path, page.imagelength * page.imagewidth)
    limits.VALUES.check(path, page.size)
    ends = list(map(operator.add, page.dataoffsets, page.databytecounts))
    # Bare pixels are counted as they are read, and LSM states the size before compression.
    is_packed = page.compression != COMPRESSION.NONE and not page.parent.is_lsm
    if len(ends) < math.prod(page.chunked) or (is_packed and max(ends) > page.parent.filehandle.size):
        raise ValueError("part of its picture is missing")


def open_checked(path: Path, resources: ExitStack, **flags: Any) -> TiffFile:
    """tifffile reads what it can of a file that was cut short, which would lose planes silently."""
    file = resources.enter_context(TiffFile(path, **flags))
    check_page(path, file.pages.first)
    if has_lost_pages(file):
        raise ValueError("it ends before its last plane")
    check_page(path, file.pages[-1].aspage())
    if _has_lost_description(file):
        raise ValueError("it ends before the description of its axes and scale")
    return file


def check_axes(path: Path, axes: str, shape: tuple[int, ...]) -> str:
    """The letters of the setting `axes`, if there is one for each axis of `shape`."""
    letters = axes.upper()
    if len(letters) != len(shape) or len(set(letters) & set("TCZYXS")) != len(letters):
        raise UserError(
            f"axes={axes} does not fit {path}, whose shape is {shape}.",
            setting="axes",
            remedy="Give one of the letters T, C, Z, Y and X for each axis.",
        )
    return letters


def read_stale_shape(file: TiffFile) -> dict[str, Any] | None:
    """tifffile's description, if the pages were cropped or resized after it was written."""
    page = file.pages.first
    if not (page.shaped_description or "").startswith("{"):
        return None
    stated = json.loads(page.shaped_description or "")
    shape, own = ([size for size in sizes if size != 1] for sizes in (stated["shape"], page.shape))
    return stated if own and shape[-len(own) :] != own else None


def _open_whole(path: Path, resources: ExitStack) -> TiffFile:
    file = open_checked(path, resources)
    limits.PLANES.check(path, _count_stated_planes(file))
    if stale := read_stale_shape(file):
        return _open_cropped(path, resources, stale)
    if file.is_mmstack and file.is_ome:
        file = resources.enter_context(TiffFile(path, is_mmstack=False))
    if file.series[0].kind in ("mmstack", "ndtiff"):
        raise UserError(
            f"{path} is a Micro-Manager file without OME-XML. Save it there as an image stack file."
        )
    declared = file.is_imagej or file.is_shaped
    if declared and file.series[0].kind not in ("imagej", "shaped", "ome"):
        raise ValueError("it holds fewer planes than it declares")
    return resources.enter_context(TiffFile(path, is_shaped=False)) if _is_appended_stack(file) else file


def _open_cropped(path: Path, resources: ExitStack, stated: Mapping[str, Any]) -> TiffFile:
    """The pages give the shape. The description still names the axes before them, if their number fits."""
    file = resources.enter_context(TiffFile(path, is_shaped=False))
    series, axes = file.series[0], stated.get("axes", "")
    page = series.keyframe
    outer = stated["shape"][: -page.ndim]
    if len(axes) == len(stated["shape"]) and axes.endswith(page.axes) and math.prod(outer) == len(series):
        file.series[0] = TiffPageSeries(series.pages, (*outer, *page.shape), page.dtype, axes)
    return file


def _has_lost_description(file: TiffFile) -> bool:
    """OME's lies at the file's end. tifffile drops a tag that it cannot reach, so the table is read here."""
    layout, page = file.tiff, file.pages.first
    file.filehandle.seek(page.offset)
    (count,) = struct.unpack(layout.tagnoformat, file.filehandle.read(layout.tagnosize))
    codes = np.frombuffer(file.filehandle.read(count * layout.tagsize), f"{file.byteorder}u2")
    listed = (codes[:: layout.tagsize // 2] == DESCRIPTION_TAG).sum()
    return listed > len(page.tags.getall(DESCRIPTION_TAG) or ())


def _count_stated_planes(file: TiffFile) -> int:
    """tifffile makes a list of them before it looks for any."""
    images = re.findall(r"<(?:\w+:)?Pixels\b[^>]*>", file.ome_metadata or "")
    return max((math.prod(map(int, re.findall(r'Size[ZCT]="(\d+)"', tag))) for tag in images), default=0)


def _is_appended_stack(file: TiffFile) -> bool:
    """Planes that tifffile wrote one call at a time each pass for a series."""
    alike = {(series.shape, series.name) for series in file.series}
    return file.is_shaped and len(file.series) > 1 and len(alike) == 1 and file.series[0].ndim == 2


def is_colour(page: TiffPage) -> bool:
    if page.planarconfig == PLANARCONFIG.SEPARATE and page.samplesperpixel != 3:
        return False  # tifffile saves any four channels this way, and the last is no alpha
    return page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) or any(page.extrasamples)


def _name_axes(path: Path, series: TiffPageSeries, axes: str | None) -> tuple[str, bool]:
    """The letter of each axis, and whether Z is only assumed."""
    if axes is not None:
        return check_axes(path, axes, series.shape), False
    spare_letters = iter("abcdefgh")
    letters, unnamed = "", []
    for axis, size in zip(series.axes, series.shape, strict=True):
        if axis in _UNNAMED_AXES and size > 1:
            unnamed.append(axis)
        letters += next(spare_letters) if size == 1 and axis not in "YX" else axis
    if not unnamed:
        return letters, False
    if len(unnamed) > 1 or "Z" in letters:
        raise UserError(
            f"{path} has the shape {series.shape} and does not say what its axes are.",
            setting="axes",
            remedy="Name them in order, for example axes=ZCYX or axes=TZYX.",
        )
    return letters.replace(unnamed[0], "Z"), True


def _fetch(file: TiffFile, series: TiffPageSeries, axes: str, index: Mapping[str, int]) -> np.ndarray:
    key = tuple(index.get(axis, slice(None)) for axis in axes)
    if all(series.shape[axes.index(axis)] == 1 for axis in index):
        return series.asarray()
    if series.dataoffset is not None:
        dtype = series.dtype.newbyteorder(file.byteorder)
        return np.array(np.memmap(file.filehandle.path, dtype, "r", series.dataoffset, series.shape)[key])
    paged_axes = max(axes.index(axis) for axis in index) + 1
    if math.prod(series.shape[paged_axes:]) < series.keyframe.size:
        return series.asarray()[key]
    pages = np.arange(len(series)).reshape(*series.shape[:paged_axes], -1)[key[:paged_axes]]
    return file.asarray(key=pages.ravel().tolist(), series=series)


def _fetch_through(
    palette: np.ndarray, fetch: Callable[[Mapping[str, int]], np.ndarray], index: Mapping[str, int]
) -> np.ndarray:
    return palette.take(fetch(index), axis=0)


def _describe(file: TiffFile, series: TiffPageSeries) -> tuple[tuple[str, ...], Calibration]:
    """The channels' names and the calibration, from whichever metadata the file has."""
    if lsm := file.lsm_metadata:
        names = tuple((lsm.get("ChannelColors") or {}).get("ColorNames", ()))
        return names, Calibration(*(micrometres(lsm.get(f"VoxelSize{axis}"), "m") for axis in "XYZ"))
    imagej = file.imagej_metadata or {}
    page = series.keyframe
    if page.is_metaseries:
        return _describe_metamorph(page)
    if "<BTIImageMetaData" in page.description:
        return (), _calibrate_cytation(page)
    unit = str(imagej.get("unit", "cm" if page.resolutionunit == RESUNIT.CENTIMETER else ""))
    units = (unit, str(imagej.get("yunit", unit)))
    x_um, y_um = (
        micrometres(1 / density, own) if density else None
        for density, own in zip(page.resolution, units, strict=True)
    )
    if "XResolution" not in page.tags or (unit == "cm" and (x_um or 0) > _PRINTED_PIXEL_UM):
        x_um = y_um = None
    z_unit = str(imagej.get("zunit", unit))
    # ImageJ leaves out a spacing of 1. A step of 1 nm or 1 cm is only what nobody changed.
    has_unit_step = imagej.get("slices", 1) > 1 and micrometres(1, z_unit) == 1
    z_um = micrometres(imagej.get("spacing", 1 if has_unit_step else None), z_unit)
    return _imagej_channel_names(imagej), Calibration(x_um, y_um, z_um)


def _describe_metamorph(page: TiffPage) -> tuple[tuple[str, ...], Calibration]:
    """As an ImageXpress writes it."""
    stated = dict(re.findall(r'<prop id="([^"]*)"[^>]*? value="([^"]*)"', page.description)).get
    is_calibrated = stated("spatial-calibration-state") != "off"
    is_current = int(stated("pixel-size-x") or page.imagewidth) == page.imagewidth
    unit = stated("spatial-calibration-units", "") if is_calibrated and is_current else ""
    steps = (micrometres(stated(f"spatial-calibration-{axis}"), unit) for axis in "xy")
    return (html.unescape(stated("_IllumSetting_", "")),), Calibration(*steps)


def _calibrate_cytation(page: TiffPage) -> Calibration:
    stated = dict(re.findall(r"<(\w+Microns)>([\d.]+)<", page.description))
    extents = {"ImageWidth": page.imagewidth, "ImageHeight": page.imagelength, "ZStackStepSize": 1}
    steps = (float(stated.get(f"{name}Microns", 0)) / count for name, count in extents.items())
    return Calibration(*(micrometres(step, "um") for step in steps))


def _imagej_channel_names(imagej: Mapping[str, object]) -> tuple[str, ...]:
    labels, channels = imagej.get("Labels"), imagej.get("channels")
    if not isinstance(labels, list) or not isinstance(channels, int):
        return ()
    # Bio-Formats labels a plane "c:1/3 z:1/37 - FILE", which names the file and not the stain.
    return tuple("" if label.startswith("c:") else label.partition("\n")[0] for label in labels[:channels])
