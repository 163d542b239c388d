"""The pixels of numbered regions, and statistics over each region."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

_WINDOW_VOXELS, _LEAST_WINDOW_PX = 2**24, 256


@dataclass(frozen=True)
class Regions:
    """Each pixel's `index` in the flattened image, and its `owner`: one of `count` regions, from 0."""

    index: np.ndarray
    owner: np.ndarray
    count: int

    def select(self, chosen: np.ndarray) -> "Regions":
        return Regions(self.index[chosen], self.owner[chosen], self.count)

    def sizes(self) -> np.ndarray:
        return np.bincount(self.owner, minlength=self.count)

    def sum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.owner, values, self.count).astype(np.float64)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """NaN for a region without pixels."""
        sizes = self.sizes()
        return self.sum(values) / np.where(sizes, sizes, np.nan)

    def median(self, values: np.ndarray) -> np.ndarray:
        found = pl.DataFrame({"owner": self.owner, "value": values}).group_by("owner").median()
        medians = np.full(self.count, np.nan)
        medians[found["owner"].to_numpy()] = found["value"].to_numpy()
        return medians


def split_into_windows(
    objects: pl.DataFrame, planes: int, margin: int
) -> Iterator[tuple[pl.DataFrame, tuple[slice, slice]]]:
    """Groups of objects, with their `row` numbers, each with a window that holds them and a margin."""
    side = max(int(np.sqrt(_WINDOW_VOXELS / planes)), _LEAST_WINDOW_PX, 4 * margin)
    for _, own in objects.with_row_index("row").group_by(pl.col("top", "left") // side):
        top, left, bottom, right = own.select(pl.min("top", "left"), pl.max("bottom", "right")).row(0)
        yield own, np.s_[max(0, top - margin) : bottom + margin, max(0, left - margin) : right + margin]


def renumber_labels(labels: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, Regions]:
    """Labels with the sorted `ids` numbered from 1 and all others after them, and the pixels of the `ids`."""
    local = labels.astype(np.int32, order="C")
    index = np.flatnonzero(local > 0)
    found = local.take(index)
    owner = np.searchsorted(ids, found).clip(max=len(ids) - 1)
    is_own = ids[owner] == found
    local.put(index, np.where(is_own, owner, len(ids)) + 1)
    return local, Regions(index, owner, len(ids)).select(is_own)
