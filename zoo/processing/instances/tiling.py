"""Segments a large image in overlapping tiles, so that memory follows the tile and no object is cut."""

from collections.abc import Callable
from itertools import pairwise, product

import numpy as np


def label_in_tiles(
    image: np.ndarray,
    segment: Callable[[np.ndarray], np.ndarray],
    labels: np.ndarray,
    tile_px: int,
    margin_px: int,
) -> None:
    """Fills the zeroed `labels`. Each tile is seen with a margin, and gives its objects whole."""
    count = 0
    for rows, columns in product(*(_split_axis(side, tile_px, margin_px) for side in image.shape)):
        window, core = zip(rows, columns, strict=True)
        found = segment(image[window])
        if found.shape == image.shape:
            labels[:] = found
            return
        known = np.ascontiguousarray(labels[window])
        names = _match_earlier_labels(found, known)
        in_core = np.bincount(found[core].ravel(), minlength=len(names)) > 0
        has_room = np.bincount(found[known == 0], minlength=len(names)) > 0
        new = np.flatnonzero((in_core & has_room & (names == 0))[1:]) + 1
        names[new] = count + 1 + np.arange(len(new))
        count += len(new)
        labels[window] = np.where(known > 0, known, (names * in_core)[found])


def _split_axis(length: int, tile_px: int, margin_px: int) -> list[tuple[slice, slice]]:
    """Even windows along an axis, each with the place of its core within it."""
    edges = np.linspace(0, length, -(-length // tile_px) + 1).astype(int)
    spans = []
    for start, stop in pairwise(edges):
        first = max(start - margin_px, 0)
        spans.append((slice(first, stop + margin_px), slice(start - first, stop - first)))
    return spans


def _match_earlier_labels(found: np.ndarray, known: np.ndarray) -> np.ndarray:
    """For each found object, the label that an earlier tile gave it, or 0."""
    found_areas = np.bincount(found.ravel())
    names = np.zeros(len(found_areas), np.int32)
    known_ids, known_areas = np.unique(known[known > 0], return_counts=True)
    both = (found > 0) & (known > 0)
    pairs, shared = np.unique(found[both].astype(np.int64) << 32 | known[both], return_counts=True)
    ours, theirs = pairs >> 32, pairs & 0xFFFFFFFF
    smaller = np.minimum(found_areas[ours], known_areas[np.searchsorted(known_ids, theirs)])
    same = np.flatnonzero(shared > smaller / 2)
    same = same[np.argsort(shared[same])]  # the largest overlap is written last
    names[ours[same]] = theirs[same]
    return names
