"""The pixels of numbered regions, and statistics over each region."""

from dataclasses import dataclass

import numpy as np
import polars as pl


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
