"""Growth curves: a row for each scan of each well."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field, PositiveFloat, PositiveInt

from zoo.assays.spheroids.simulator.growth import simulate_curves
from zoo.datamodules.tables import TableDataModule
from zoo.errors import UserError
from zoo.io.tables.reading import Table
from zoo.plates.treatment_columns import read_design
from zoo.plates.treatments import Treatment
from zoo.processing.encoders.curves import CurveEncoder
from zoo.processing.samples import Samples

MOST_LATER_POINTS = 36
SIMULATED_WELLS = 72
SIZE_COLUMNS = ("area_um2", "area_px", "value")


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
        curves, encoder = self.samples.inputs, self.required_encoder()
        return np.stack([encoder.later_sizes(curve) for curve in curves]).astype(np.float32)

    def required_encoder(self) -> CurveEncoder:
        assert isinstance(self.encoder, CurveEncoder)
        return self.encoder

    @property
    def n_outputs(self) -> int:
        return self.targets.shape[1]

    @property
    def label_column(self) -> str | None:
        is_chosen = self.label == "auto" and self.encoder is not None
        return self.required_encoder().line_column if is_chosen else self.label

    @property
    def key_columns(self) -> list[str]:
        # An analysis has told its wells apart already, and its folders may be days.
        return ["plate"] if self.analysis else super().key_columns

    def simulate(self) -> pl.DataFrame:
        return simulate_curves(SIMULATED_WELLS, self.seed)

    def tables(self) -> list[tuple[Table, Path]]:
        if self.path is None:
            return super().tables()
        return [(self._select_untreated(table), place) for table, place in super().tables()]

    def read(self) -> Samples:
        if self.fine_tunes and isinstance(self.encoder, CurveEncoder):
            self.encoder = self._adapt_encoder(self.encoder)
        samples = super().read()
        is_early = self.required_encoder().is_early
        is_over = pl.Series([len(curve) > 0 and bool(is_early(curve).all()) for curve in samples.inputs])
        reason = pl.coalesce("reason", pl.when(is_over).then(pl.lit("no size after its early points")))
        return samples.with_info(samples.info.with_columns(reason=reason))

    def make_encoder(self, tables: list[Table]) -> CurveEncoder:
        first = tables[0]
        if self.label == "auto":
            label = _find_filled(first, "cell_line", *([] if self.analysis else ["label"]))
            return replace(self, label=label).make_encoder(tables)
        value = first.require(self.value or _find_filled(first, *SIZE_COLUMNS) or "area_um2")
        lines = {line for table in tables if self.label for line in table.labels(self.label).drop_nulls()}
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
            _find_filled(first, f"hypoxic_{value}"),
            steadies=self.log,
        )

    def _adapt_encoder(self, parent: CurveEncoder) -> CurveEncoder:
        """For the lines of the new data. Lines that the parent knows also keep its schedule."""
        tables = [table for table, _ in self.tables()]
        keeps_label = self.label == "auto" and parent.line_column and tables[0].find(parent.line_column)
        label = parent.line_column if keeps_label else self.label
        value = self.value or _find_filled(tables[0], parent.value)
        adapted = replace(self, label=label, value=value, early_points=parent.early_points, log=parent.log)
        fresh = adapted.make_encoder(tables)
        is_known = [parent.line_number(line) >= 0 for line in fresh.lines] or [len(parent.lines) < 2]
        if fresh.value != parent.value or not all(is_known):
            return fresh
        schedule = {name: getattr(parent, name) for name in ("step_hours", "later_points", "from_hours")}
        return replace(fresh, **schedule)

    def _select_untreated(self, table: Table) -> Table:
        """A forecast stands in for a control, so it must not learn a drug's effect."""
        if table.find("treated"):
            answers = table.text("treated").str.to_lowercase()
            is_untreated = answers.is_in(["false", "0", "no"]).fill_null(False)
        else:
            treatments = read_design(table)[0].select(Treatment._fields)
            if not treatments["treatment"].count() and not treatments["dose"].count():
                return table
            is_untreated = pl.Series([Treatment(*row).is_untreated for row in treatments.iter_rows()])
        if not is_untreated.any():
            raise UserError(
                f"{table.path} has no untreated well to learn from. Name them with controls= of "
                "cytozoo analyze spheroids, and train on its output folder."
            )
        if not is_untreated.all():
            self.notes.append(f"{table.path}: only the untreated wells are used.")
        return replace(table, cells=table.cells.filter(is_untreated), lines=table.lines.filter(is_untreated))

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


def _find_filled(table: Table, *names: str) -> str | None:
    """The first of these columns that has any value."""
    return next((column for name in names if (column := table.find(name)) and table.text(name).count()), None)
