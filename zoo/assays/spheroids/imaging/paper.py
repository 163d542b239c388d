"""The published measure: in a region around a point, the pixels darker than its mean in every channel."""

import math

import cv2
import numpy as np

from zoo.errors import UserError
from zoo.processing.spheroid.silhouettes import Silhouette

REGION_DIAMETERS = 1.25


def threshold_in_region(
    picture: np.ndarray, found: list[Silhouette], point_px: tuple[float, float] | None, region_px: int | None
) -> Silhouette | None:
    """``picture`` is (C, Y, X). What is not given comes from the largest of ``found``, or the one nearest."""
    height, width = picture.shape[1:]
    if point_px and not (0 <= point_px[0] < width and 0 <= point_px[1] < height):
        raise UserError(
            f"point_px={list(point_px)} lies outside the picture of {width} x {height}.",
            setting="point_px",
            remedy="Give [x,y].",
        )
    if not (point_px and region_px):
        if not found:
            return None
        spheroid = found[np.argmin([math.dist(centroid(one), point_px) for one in found]) if point_px else 0]
        point_px = point_px or centroid(spheroid)
        region_px = region_px or round(REGION_DIAMETERS * 2 * math.sqrt(spheroid.area / math.pi))
    left, top = (round(place - region_px / 2) for place in point_px)
    window = np.s_[max(top, 0) : min(top + region_px, height), max(left, 0) : min(left + region_px, width)]
    region = picture[:, *window]
    inside = (region < region.mean(axis=(1, 2), keepdims=True)).all(axis=0)
    return Silhouette(window, inside) if inside.any() else None


def centroid(spheroid: Silhouette) -> tuple[float, float]:
    """Its x and y."""
    moments, (rows, columns) = cv2.moments(spheroid.inside.view(np.uint8)), spheroid.window
    return columns.start + moments["m10"] / moments["m00"], rows.start + moments["m01"] / moments["m00"]
