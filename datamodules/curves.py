"""Growth curves: a row for each scan of each well."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field, PositiveFloat, PositiveInt

from zoo.datamodules.tables import TableDataModule
from zoo.errors import UserError
from zoo.io.tables import Table
from zoo.processing.encoders.curves import CurveEncoder
from zoo.processing.samples import Samples

MOST_LATER_POINTS = 36


@dataclass(eq=False, kw_only=True)
class CurveData(TableDataModule):
    kind = "forecasting"
    modality = "curves"
    levels = ("group", "experiment", "plate", "replicate", "run", "well")

    label: str | None = "auto"
    """The column of cell lines; by default cell_line or label, where the table has one."""
    value: str | None = None
    """The column to forecast; by default area_um2, area_px or value."""
    early_points: Annotated[int, Field(ge=2)] = 5
    later_points: PositiveInt | None = None
    """By default as many as the typical well has, up to 36."""
    step_hours: PositiveFloat | None = None
    """By default the typical time between scans."""
    from_hours: float = 0.0
    log: bool = True

    @cached_property
    def targets(self) -> np.ndarray:
        encoder: Any = self.encoder
        return np.stack([encoder.later_sizes(curve) for curve in self.samples.inputs]).astype(np.float32)

    @property
    def n_outputs(self) -> int:
        return self.targets.shape[1]

    def read(self) -> Samples:
        if self.label == "auto" and isinstance(self.encoder, CurveEncoder):
            self.label = self.encoder.line_column
        samples = super().read()
        encoder: Any = self.encoder
        is_over = pl.Series(
            [len(curve) > 0 and bool(encoder.is_early(curve).all()) for curve in samples.inputs]
        )
        reason = pl.coalesce("reason", pl.when(is_over).then(pl.lit("no size after its early points")))
        return samples.with_info(samples.info.with_columns(reason=reason))

    def make_encoder(self, tables: list[Table]) -> CurveEncoder:
        first = tables[0]
        if self.label == "auto":
            self.label = first.find("cell_line", "label")
        value = first.require(self.value or first.find("area_um2", "area_px", "value") or "area_um2")
        lines = (
            set()
            if self.label is None
            else {line for t in tables for line in t.text(self.label).drop_nulls()}
        )
        keys = [name for name in self.key_columns if name not in ("well", "file")]
        step_hours, points = self._typical_schedule(first, keys)
        later_points = self.later_points or min(MOST_LATER_POINTS, points - self.early_points)
        if later_points < 1:
            raise UserError(
                f"{first.path}: wells have about {points} points, which leaves none to forecast from "
                f"{self.early_points}. Lower data.early_points."
            )
        chosen = sorted(lines if self.classes is None else lines & set(self.classes))
        return CurveEncoder(
            value,
            step_hours,
            self.early_points,
            later_points,
            self.from_hours,
            self.log,
            self.label,
            chosen,
            keys,
        )

    def _typical_schedule(self, table: Table, keys: list[str]) -> tuple[float, int]:
        names = ["well", *filter(table.find, keys)]
        hours = pl.col("hours")
        wells = (
            pl.DataFrame([*map(table.text, names), table.numbers("hours")])
            .filter(hours >= self.from_hours)
            .group_by(names)
            .agg(step=hours.unique().sort().diff().median(), span=hours.max() - hours.min())
        )
        step, span = wells.select("step", "span").median().row(0)
        if step is None:
            raise UserError(f"{table.path}: no well has two scans at or after {self.from_hours:g} h.")
        step = self.step_hours or step
        return step, round(span / step) + 1
