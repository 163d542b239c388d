"""A well's size over time: its early points go in, and its later ones are forecast."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from zoo.errors import UserError, listed
from zoo.io.tables import Table
from zoo.processing.encoders.base import TableEncoder, split_rows
from zoo.processing.samples import Samples


@dataclass
class CurveEncoder(TableEncoder):
    """A raw curve has a row for each scan, in order: hours, size, and the place of its line in ``lines``."""

    value: str
    step_hours: float
    early_points: int
    later_points: int
    from_hours: float = 0.0
    log: bool = True
    line_column: str | None = None
    lines: list[str] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)
    """Where a table has these columns, a well's name may be used again with each of their values."""

    @property
    def channels(self) -> list[str]:
        sizes = [f"log_{self.value}", "log_ratio_to_last", "hours"] if self.log else [self.value]
        return sizes + [f"is_{line}" for line in self.lines if len(self.lines) > 1]

    def array_columns(self) -> list[str]:
        return ["hours", self.value]

    def from_table(self, table: Table) -> Samples:
        well = table.text("well") if table.find("well") else pl.Series("well", ["1"] * len(table))
        keys = pl.DataFrame([*(table.text(name) for name in self.keys if table.find(name)), well])
        columns = [table.numbers("hours"), table.numbers(self.value), self._line_numbers(table)]
        wells, info = split_rows(keys, np.column_stack([column.to_numpy() for column in columns]))
        curves = [self._curve(rows, table, name) for rows, name in zip(wells, info["sample"], strict=True)]
        reason = pl.Series([self._fault(curve) for curve in curves], dtype=pl.String)
        return Samples(curves, info.select("sample", "row", "well", reason=reason))

    def __call__(self, inputs: Any) -> np.ndarray:
        return np.stack([self._encoded(curve) for curve in inputs]).astype(np.float32)

    def steps(self) -> str:
        return (
            f"Take {self.value} at {self.early_points} points {self.step_hours:g} h apart, "
            "from the first scan at "
            f"or after {self.from_hours:g} h, "
            "interpolating its logarithm; the channels' names say what to make "
            f"of it. The output is {self.value} at the next {self.later_points} points."
        )

    def early_hours(self, curve: np.ndarray) -> np.ndarray:
        return curve[0, 0] + self.step_hours * np.arange(self.early_points)

    def later_hours(self, curve: np.ndarray) -> np.ndarray:
        return self.early_hours(curve)[-1] + self.step_hours * np.arange(1, self.later_points + 1)

    def is_early(self, curve: np.ndarray) -> np.ndarray:
        return curve[:, 0] <= self.early_hours(curve)[-1] + self.step_hours / 2

    def early_sizes(self, curve: np.ndarray) -> np.ndarray:
        # A missed scan is bridged from early scans alone: a later one would leak the answer.
        return _sizes_at(self.early_hours(curve), curve[self.is_early(curve)])

    def later_sizes(self, curve: np.ndarray) -> np.ndarray:
        """The sizes to be forecast, NaN after the well's last scan."""
        hours = self.later_hours(curve)
        return np.where(hours <= curve[-1, 0] + self.step_hours / 2, _sizes_at(hours, curve), np.nan)

    def _line_numbers(self, table: Table) -> pl.Series:
        if self.line_column is None or (len(self.lines) == 1 and not table.find(self.line_column)):
            return pl.zeros(len(table), eager=True)
        numbers = {line: number for number, line in enumerate(self.lines)}
        return table.text(self.line_column).replace_strict(numbers, default=-1).fill_null(-1)

    def _curve(self, rows: np.ndarray, table: Table, name: str) -> np.ndarray:
        # Instruments write a size of zero where they found nothing.
        rows = rows[(rows[:, 0] >= self.from_hours) & (rows[:, 1] > 0)]
        rows = rows[np.argsort(rows[:, 0])]
        if (repeats := rows[1:, 0][np.diff(rows[:, 0]) == 0]).size:
            raise UserError(
                f"{table.path}: well {name} has two sizes at {repeats[0]:g} h. Give each well its own name, "
                "in a column named well."
            )
        return rows

    def _fault(self, curve: np.ndarray) -> str | None:
        if len(curve) and curve[0, 2] < 0:
            return f"the model knows only the lines {listed(self.lines)}"
        if len(curve) < 2 or self.is_early(curve).sum() <= self.early_points / 2:
            return f"too few sizes among its first {self.early_points} points"
        return None

    def _encoded(self, curve: np.ndarray) -> np.ndarray:
        sizes = self.early_sizes(curve)
        rows = [np.log(sizes), np.log(sizes / sizes[-1]), self.early_hours(curve)] if self.log else [sizes]
        flags = [np.full_like(sizes, curve[0, 2] == line) for line in range(len(self.channels) - len(rows))]
        return np.stack(rows + flags)


def _sizes_at(hours: np.ndarray, scans: np.ndarray) -> np.ndarray:
    return np.exp(np.interp(hours, scans[:, 0], np.log(scans[:, 1])))
