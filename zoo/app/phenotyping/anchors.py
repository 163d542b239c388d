"""Which cell a label belongs to. Ids begin anew with each segmentation, so it is known by its pixels.

A label holds where its cell lay, its size, a hash of its picture, and a hash of the few pixels in its middle.
Those stay the same when the cell is outlined a little differently, and no other cell has them.
"""

from collections.abc import Iterator
from contextlib import suppress
from zlib import crc32

import numpy as np
import polars as pl
import polars.selectors as cs

from zoo.app.phenotyping.cells import Cells

Anchor = dict[str, str]
PICTURE, SIZE, MIDDLE = "crop_fingerprint", "crop_cell_px", "middle"
SCENE, PLACE = ("series", "time"), ("x_px", "y_px")
PATCH_PX, FARTHEST_SHIFT_PX = 6, 16
TOLERANCE = 0.3
"""Of a cell's size: how far its centre may move, and its size may change."""


def make_anchor(cells: Cells, row: int) -> Anchor:
    names = [*cells.store.keys, *PLACE, "z_plane", PICTURE, SIZE]
    facts = cells.index.slice(row, 1).select(cs.by_name(names, require_all=False)).row(0, named=True)
    facts[MIDDLE] = next(_hash_patches(cells.read(row).image, 0), None)
    return {name: str(value) for name, value in facts.items() if value is not None}


def find_anchored(cells: Cells, rows: pl.DataFrame, anchor: Anchor) -> int | None:
    """The one cell that fits, among the index's ``rows`` of its file. They have their number in ``row``."""
    with suppress(KeyError, ValueError, OverflowError, pl.exceptions.PolarsError):  # an anchor edited by hand
        reach = TOLERANCE * (size := float(anchor[SIZE]))
        is_same = pl.col(PICTURE) == pl.lit(int(anchor[PICTURE]), pl.UInt64)
        rows = rows.filter(_agrees(anchor, [key for key in SCENE if key in rows]))
        if all(name in anchor and name in rows for name in PLACE):
            is_near = sum((pl.col(name) - float(anchor[name])) ** 2 for name in PLACE) <= reach**2
            is_level = (
                (pl.col("z_plane") - float(anchor["z_plane"])).abs() <= 1 if "z_plane" in anchor else True
            )
            rows = rows.filter(is_near, is_level)
        elif len(same := rows.filter(is_same)) == 1:
            rows = same
        else:
            rows = rows.filter(_agrees(anchor, list(cells.store.keys)))
        if len(same := rows.filter(is_same)) == 1:
            return same["row"].item()
        shift = min(FARTHEST_SHIFT_PX, int(reach) + 1)
        found = [
            row
            for row in rows.filter((pl.col(SIZE) - size).abs() <= reach)["row"]
            if int(anchor[MIDDLE]) in _hash_patches(cells.read(row).image, shift)
        ]
        return found[0] if len(found) == 1 else None
    return None


def _agrees(anchor: Anchor, keys: list[str]) -> pl.Expr:
    return pl.all_horizontal(True, *(pl.col(key) == int(anchor[key]) for key in keys))


def _hash_patches(image: np.ndarray, shift: int) -> Iterator[int]:
    """Of the patches up to ``shift`` from the middle. A flat one could be anywhere, and is passed over."""
    first = (image.shape[-1] - PATCH_PX) // 2
    corners = range(max(0, first - shift), min(2 * first, first + shift) + 1)
    for top in corners:
        for left in corners:
            patch = np.ascontiguousarray(image[:, top : top + PATCH_PX, left : left + PATCH_PX])
            if (patch != patch[:, :1, :1]).any():
                yield crc32(patch)
