"""Finds spheroids in a small view of the whole picture, then outlines each in a close-up."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from zoo.processing.encoders.wells import standardise
from zoo.processing.intensity import resize
from zoo.processing.sizing import Network

OVERVIEW_PX = 176
CLOSE_UP_PX = 128
CLOSE_UP_DIAMETERS = 2.0
SMALLEST_DIAMETER_SHARE = 0.025  # of the picture's side
DEBRIS_SHARE = 0.1  # of the largest spheroid's area
_SIDE_MULTIPLE = 32
# Logits. A second spheroid is less likely than a first.
_WORTH_A_LOOK, _SURE_OF_FIRST, _SURE_OF_ANOTHER = -1.0, 1.5, 2.5
_SETTLED = 0.8  # an outline that overlaps the last one so much needs no further close-up
_MOST_CLOSE_UPS = 3
_MOST_ZOOM = 2
_LEAST_CONTRAST_IN_NOISE = 2.0

Window = tuple[slice, slice]


class Silhouette(NamedTuple):
    window: Window
    inside: np.ndarray
    """Of the window's shape."""

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.inside))


def find_silhouettes(plane: np.ndarray, network: Network) -> list[Silhouette]:
    """The spheroids of a grey picture, the largest first. They do not overlap."""
    side = math.sqrt(plane.size)
    least_area = math.pi / 4 * (SMALLEST_DIAMETER_SHARE * side) ** 2
    overview = _logits(plane, OVERVIEW_PX / side, network)
    zoom = np.divide(plane.shape, overview.shape)
    count, _, boxes, _ = cv2.connectedComponentsWithStats((overview > _WORTH_A_LOOK).view(np.uint8))
    found: list[Silhouette] = []
    for left, top, width, height, area in sorted(boxes[1:count].tolist(), key=lambda box: -box[-1]):
        if area * zoom.prod() < least_area:
            break
        box = np.array([[top, left], [top + height, left + width]]) * zoom
        silhouette = _close_in(plane, box, network, _SURE_OF_ANOTHER if found else _SURE_OF_FIRST)
        if silhouette and silhouette.area >= least_area and not any(_meet(silhouette, old) for old in found):
            found.append(silhouette)
            least_area = max(least_area, DEBRIS_SHARE * silhouette.area)
    return sorted((one for one in found if one.area >= least_area), key=lambda one: -one.area)


def silhouettes_of(labels: np.ndarray) -> list[Silhouette]:
    """Another segmenter's objects, without the debris."""
    areas = np.bincount(labels.ravel())[1:]
    found = []
    for number in np.argsort(-areas)[: np.count_nonzero(areas > DEBRIS_SHARE * areas.max(initial=0))]:
        inside = labels == number + 1
        left, top, width, height = cv2.boundingRect(inside.view(np.uint8))
        window = tuple(
            slice(max(start - size // 2, 0), min(start + size + size // 2, side))
            for start, size, side in zip((top, left), (height, width), labels.shape, strict=True)
        )
        found.append(Silhouette((window[0], window[1]), inside[window].copy()))
    return found


def paint(silhouettes: list[Silhouette], shape: tuple[int, ...], dtype: type = np.int32) -> np.ndarray:
    labels: np.ndarray = np.zeros(shape, dtype)
    for number, (window, inside) in enumerate(silhouettes, 1):
        labels[window][inside] = number
    return labels


def _logits(view: np.ndarray, scale: float, network: Network) -> np.ndarray:
    """Sides are stretched a little rather than padded, which would draw an edge."""
    shape = tuple(_SIDE_MULTIPLE * max(1, round(side * scale / _SIDE_MULTIPLE)) for side in view.shape)
    # Shrinking by a whole factor first is many times quicker.
    if (factor := int(0.5 / scale)) > 1 and min(view.shape) > factor:
        view = cv2.resize(view, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return network(standardise(resize(view.astype(np.float32), shape))[None, None])[0, 0]


def _close_in(plane: np.ndarray, box: np.ndarray, network: Network, least_logit: float) -> Silhouette | None:
    """``box`` is [[top, left], [bottom, right]]."""
    for _ in range(_MOST_CLOSE_UPS):
        extent = box[1] - box[0]
        side = max(
            CLOSE_UP_DIAMETERS * math.sqrt(extent.prod()), 1.3 * extent.max(), CLOSE_UP_PX / _MOST_ZOOM
        )
        size = np.minimum(math.ceil(side), plane.shape)
        corner = np.clip((box.mean(axis=0) - size / 2).round(), 0, plane.shape - size).astype(int)
        window = (slice(corner[0], corner[0] + size[0]), slice(corner[1], corner[1] + size[1]))
        logits = _logits(plane[window], CLOSE_UP_PX / math.sqrt(size.prod()), network)
        zoom = size / logits.shape
        chosen = _patch_in(logits > 0, (box - corner) / zoom)
        if chosen is None:
            return None
        left, top, width, height = cv2.boundingRect(chosen)
        earlier, box = box, np.array([[top, left], [top + height, left + width]]) * zoom + corner
        shared = (np.minimum(earlier[1], box[1]) - np.maximum(earlier[0], box[0])).clip(0).prod()
        if shared > _SETTLED**2 * max(extent.prod(), (box[1] - box[0]).prod()):
            break
    if chosen is None or np.median(logits[chosen > 0]) < least_logit or _is_blank(plane[window]):
        return None
    # The logits themselves are enlarged, which places the outline between their pixels.
    own = np.where(chosen, np.abs(logits), -np.abs(logits))
    return Silhouette(window, cv2.resize(own, size[::-1].tolist(), interpolation=cv2.INTER_LINEAR) > 0)


def _is_blank(window: np.ndarray) -> bool:
    """Noise alone, once standardised, looks like the inside of a spheroid."""
    step = max(1, min(window.shape) // (CLOSE_UP_PX // 2))
    view = window[::step, ::step].astype(np.float32)
    smooth = cv2.blur(view, (5, 5))
    detail = smooth - cv2.blur(view, (33, 33))
    return bool(np.abs(detail).max() <= _LEAST_CONTRAST_IN_NOISE * (view - smooth).std())


def _patch_in(foreground: np.ndarray, box: np.ndarray) -> np.ndarray | None:
    """The connected patch that fills most of ``box``, without holes."""
    count, patches = cv2.connectedComponents(foreground.view(np.uint8), connectivity=4)
    (top, left), (bottom, right) = box.clip(0).round().astype(int)
    shares = np.bincount(patches[top:bottom, left:right].ravel(), minlength=count)[1:]
    if not shares.any():
        return None
    patch = (patches == shares.argmax() + 1).view(np.uint8)
    outlines, _ = cv2.findContours(patch, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(patch, outlines, -1, 1, cv2.FILLED)


def _meet(one: Silhouette, other: Silhouette) -> bool:
    shared = [
        (max(own.start, its.start), min(own.stop, its.stop))
        for own, its in zip(one.window, other.window, strict=True)
    ]
    if any(start >= stop for start, stop in shared):
        return False
    first, second = (
        inside[
            tuple(slice(a - side.start, b - side.start) for (a, b), side in zip(shared, window, strict=True))
        ]
        for window, inside in (one, other)
    )
    return bool((first & second).any())
