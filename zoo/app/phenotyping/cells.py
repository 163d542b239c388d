"""The kept cells of the last run. Only the index is held; a picture is read when it is shown or measured."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from zoo.app.widgets import short_names
from zoo.datamodules.crops import survey_crops
from zoo.errors import UserError
from zoo.io.crop_store import Crop, CropStore
from zoo.io.files import natural_order
from zoo.io.lazy import spread_evenly
from zoo.plates.treatments import Treatment, typeset_doses
from zoo.processing.crop_samples import match_channels
from zoo.processing.encoders.images import ImageEncoder

Subsets = dict[str, dict[str, Any]]
"""By name: the values that the cells of each have in some columns."""
MOST_SURVEYED = 20_000


class Cells:
    """A cell is known by its row of ``index``."""

    def __init__(self, store: CropStore) -> None:
        self.store = store = store.filter("kept")
        self.index = store.index
        side, source = survey_crops(self.take(spread_evenly(np.arange(len(store)), MOST_SURVEYED)))
        self.pixels = ImageEncoder(len(source["channel_names"]), [side] * 2, [side] * 2, **source)
        """What a model takes: the usual channels, field of view and pixel size."""
        has_wells = "well" in self.index and not self.index["well"].has_nulls()
        self.unit = "well" if has_wells else "file"
        self.unit_columns = self._list_filled("plate", "well") if has_wells else ["file"]
        self.group_columns = self._list_filled(*Treatment._fields) or self._list_filled("label")

    def take(self, rows: Sequence[int] | np.ndarray) -> CropStore:
        return replace(self.store, index=self.index[rows])

    def read(self, row: int) -> Crop:
        try:
            return self.store.read(row)
        except UserError:
            raise UserError(
                f"The cells' pictures in {self.store.folder} are missing, or are being made anew.",
                remedy="Let the batch finish, or start it again under Run.",
            ) from None

    def pick_channels(self, row: int) -> list[int]:
        """The places of the usual channels in a cell's picture. None of them, if it has others."""
        try:
            return match_channels(self.index["crop_channels"][row].to_list(), self.pixels, [])
        except UserError:
            return []

    @cached_property
    def units(self) -> Subsets:
        """The wells, or else the files."""
        rows = self.index.select(self.unit_columns).unique()
        units = zip(self.name_units(rows), rows.to_dicts(), strict=True)
        return dict(sorted(units, key=lambda unit: natural_order(unit[0])))

    @cached_property
    def groups(self) -> Subsets:
        """The treatments with their doses, or else the folders' or the sample sheet's labels."""
        if not self.group_columns:
            return {}
        rows = self.index.select(self.group_columns).unique().sort(cs.all(), nulls_last=True)
        return dict(zip(self.name_groups(rows), rows.to_dicts(), strict=True))

    def name_units(self, rows: pl.DataFrame) -> list[str]:
        if self.unit == "file":
            return list(map(short_names(rows["file"].unique()).__getitem__, rows["file"]))
        named = self.unit_columns if "plate" in rows and rows["plate"].n_unique() > 1 else ["well"]
        return rows.select(pl.concat_str(named, separator=" ", ignore_nulls=True)).to_series().to_list()

    def name_groups(self, rows: pl.DataFrame) -> list[str]:
        return [
            str(
                row.get("label")
                or typeset_doses(Treatment(*map(row.get, Treatment._fields)).text)
                or "no group"
            )
            for row in rows.select(self.group_columns).to_dicts()
        ]

    def find_rows(self, unit: str | None = None, group: str | None = None) -> np.ndarray:
        """Those of one well or file and one group, in a random order that is always the same."""
        if not (wanted := self.units.get(unit or "", {}) | self.groups.get(group or "", {})):
            return self._shuffled
        tests = (pl.col(name).eq_missing(pl.lit(value)) for name, value in wanted.items())
        is_wanted = self.index.select(pl.all_horizontal(tests)).to_series().to_numpy()
        return self._shuffled[is_wanted[self._shuffled]]

    @cached_property
    def _shuffled(self) -> np.ndarray:
        return np.random.default_rng(0).permutation(len(self.index))

    def _list_filled(self, *names: str) -> list[str]:
        return [name for name in names if name in self.index and self.index[name].count()]
