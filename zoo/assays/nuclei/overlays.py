"""Nuclei as ROIs, and as coloured outlines on their image."""

from collections.abc import Iterator

import cv2
import numpy as np
import polars as pl

from zoo.assays.nuclei import paper
from zoo.assays.nuclei.corrections import DROPPED, KEPT
from zoo.assays.nuclei.counting import Count
from zoo.io.annotations.rois import Roi

GREEN, GREY, YELLOW = (0, 255, 0), (170, 170, 170), (255, 255, 0)
_REASON_COLOURS = {paper.DOUBLE_COUNT: (255, 0, 0), paper.INVISIBLE: (0, 90, 255)}
_SHORTEST_SIDE_PX, LONGEST_SIDE_PX = 512, 4096
_GAMMA = (255 * np.linspace(0, 1, 256) ** 0.75).astype(np.uint8)


def section_rois(count: Count, sections: pl.DataFrame, suffix: str = "") -> Iterator[Roi]:
    """An ROI for each of `sections`, coloured by what became of its nucleus."""
    boxes = sections.group_by("plane", "id", "reason", "counts_as").agg(
        pl.min("top", "left"), pl.max("bottom", "right")
    )
    for plane, number, reason, counts_as, top, left, bottom, right in boxes.sort("id", "plane").iter_rows():
        box = slice(top, bottom), slice(left, right)
        colour = _REASON_COLOURS.get(reason, YELLOW) if reason else GREY if counts_as > 1 else GREEN
        name = f"{DROPPED if reason else KEPT}-{number}-z{plane + 1}{suffix}"
        yield Roi(name, box, count.labels[plane][box] == number, plane, colour=colour)


def plane_overlay(count: Count, plane: int) -> np.ndarray:
    """One plane with all its outlines, as RGB."""
    stain = count.stain[plane, :LONGEST_SIDE_PX, :LONGEST_SIDE_PX]
    if count.rgb is None:
        return _draw_overlay(
            count, _scale_for_display(stain, count.stain), count.sections.filter(plane=plane)
        )
    rgb = np.nan_to_num(np.moveaxis(count.rgb[:, plane, :LONGEST_SIDE_PX, :LONGEST_SIDE_PX], 0, -1))
    shown = (rgb * np.float32(255 / rgb.max())).astype(np.uint8, order="C")
    return _draw_overlay(count, shown, count.sections.filter(plane=plane))


def projection_overlay(count: Count) -> np.ndarray:
    """The maximum intensity projection, with the outline of each nucleus's largest section."""
    stain = count.stain[:, :LONGEST_SIDE_PX, :LONGEST_SIDE_PX].max(axis=0)
    plane_of_largest = pl.col("plane").get(pl.col("area").arg_max()).over("id")
    largest = count.sections.filter(pl.col("plane") == plane_of_largest)
    return _draw_overlay(count, _scale_for_display(stain, count.stain), largest)


def _draw_overlay(count: Count, rgb: np.ndarray, sections: pl.DataFrame) -> np.ndarray:
    zoom = max(1, _SHORTEST_SIDE_PX // max(rgb.shape))
    picture = _enlarge_image(rgb, zoom)
    for roi in section_rois(count, sections.filter(pl.max_horizontal("top", "left") < LONGEST_SIDE_PX)):
        corner = (roi.box[1].start * zoom, roi.box[0].start * zoom)
        mask = _enlarge_image(roi.mask.astype(np.uint8), zoom)
        contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=corner)
        cv2.drawContours(picture, contours, -1, roi.colour)
    return picture


def _scale_for_display(plane: np.ndarray, stack: np.ndarray) -> np.ndarray:
    """RGB on the whole stack's scale, so that an empty plane looks empty, with gamma for dim nuclei."""
    step = max(1, round((stack.size / 2**18) ** 0.5))
    low, high = np.percentile(np.nan_to_num(stack[:, ::step, ::step]), [1, 99.95])
    grey = np.subtract(plane, low, dtype=np.float32)
    grey *= 255 / (high - low or 1)
    # Unlike clip, these two also turn a missing value black.
    np.fmin(np.fmax(grey, 0, out=grey), 255, out=grey)
    return cv2.cvtColor(cv2.LUT(grey.astype(np.uint8), _GAMMA), cv2.COLOR_GRAY2RGB)


def _enlarge_image(image: np.ndarray, zoom: int) -> np.ndarray:
    return image.repeat(zoom, axis=0).repeat(zoom, axis=1) if zoom > 1 else image
