"""Outlines as Fiji's ROI Manager saves and opens them."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import cv2
import numpy as np
from roifile import ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from zoo.errors import UserError
from zoo.io.annotations.roi_shapes import Box, fill_roi
from zoo.io.damage import check_zip, report_damage
from zoo.io.files import atomic_write

_AREAS = (ROI_TYPE.POLYGON, ROI_TYPE.RECT, ROI_TYPE.OVAL, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)


@dataclass(frozen=True)
class Roi:
    """An area of one plane: `mask` covers the rows and columns in `box`."""

    name: str
    box: Box
    mask: np.ndarray
    plane: int | None = None
    """From 0; None when the ROI belongs to no plane in particular."""
    time: int | None = None
    colour: tuple[int, int, int] = (255, 255, 0)


@contextmanager
def roi_writer(path: Path, hyperstack: bool = False) -> Iterator[Callable[[Roi], None]]:
    """A function that adds an outline to a zip, along its pixels' edges: one ROI for each of its parts.

    Fiji places an ROI by z and t in a `hyperstack`, and by one running number in any other stack.
    """
    with atomic_write(path) as temporary, ZipFile(temporary, "w") as archive:

        def add(roi: Roi) -> None:
            for part in _trace_roi(roi, hyperstack):
                archive.writestr(ZipInfo(f"{part.name}.roi"), part.tobytes())

        yield add


def read_rois(path: Path, shape: tuple[int, int]) -> list[Roi]:
    """The ROIs of a .zip or .roi file, cut to an image of `shape`."""
    with report_damage(path, "Fiji's ROIs"):
        return [_rasterise_roi(path, roi, shape) for roi in map(ImagejRoi.frombytes, _read_roi_files(path))]


def _read_roi_files(path: Path) -> list[bytes]:
    if path.suffix.lower() != ".zip":
        return [path.read_bytes()]
    with ZipFile(path) as archive:
        check_zip(path, archive)
        # A zip made in Finder or Explorer holds folders and litter too.
        names = [name for name in archive.namelist() if re.fullmatch(r"(?i)(.*/)?(?!\._)[^/]*\.roi", name)]
        if archive.namelist() and not names:
            raise UserError(f"{path} holds no .roi files. Save it again from Fiji's ROI Manager.")
        return [archive.read(name) for name in names]


def _rasterise_roi(path: Path, roi: ImagejRoi, shape: tuple[int, int]) -> Roi:
    if roi.roitype not in _AREAS or roi.subtype in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE):
        raise UserError(f"{path}: the ROI '{roi.name}' encloses no area. Delete it, or draw an outline.")
    plane = roi.z_position or (0 if roi.t_position else roi.position)
    time = roi.t_position - 1 if roi.t_position else None
    return Roi(roi.name, *fill_roi(roi, shape), plane - 1 if plane else None, time)


def trace_edges(mask: np.ndarray, box: Box) -> list[np.ndarray]:
    """For each part of the mask of a `box`, the x and y of its corners along the pixels' edges."""
    # OpenCV traces pixel centres. At twice the size, those round to the original pixels' corners.
    doubled = mask.astype(np.uint8).repeat(2, axis=0).repeat(2, axis=1)
    contours, _ = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [(contour[:, 0] + 1) // 2 + (box[1].start, box[0].start) for contour in contours]


def _trace_roi(roi: Roi, hyperstack: bool) -> Iterator[ImagejRoi]:
    for part, corners in enumerate(trace_edges(roi.mask, roi.box)):
        traced = ImagejRoi.frompoints(corners, name=f"{roi.name}-part{part + 1}" if part else roi.name)
        traced.roitype = ROI_TYPE.POLYGON
        traced.stroke_color = bytes((255, *roi.colour))
        if hyperstack:
            traced.z_position, traced.t_position = (roi.plane or 0) + 1, (roi.time or 0) + 1
        elif (number := roi.plane if roi.plane is not None else roi.time) is not None:
            traced.position = number + 1
        yield traced
