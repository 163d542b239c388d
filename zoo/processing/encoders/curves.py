"""A well's size over time: its early points go in, and its later ones are forecast."""

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from zoo.errors import UserError, listed
from zoo.io.tables.reading import Table
from zoo.processing.encoders.base import TableEncoder, split_rows
from zoo.processing.growth.outliers import despike_early
from zoo.processing.samples import Inputs, Samples

HOURS, SIZE, LINE, HYPOXIC = range(4)

_DESPIKING = (
    ", replace values whose logarithm is over 0.15 from Tukey's running median of three, and clip to within "
    "a factor of exp(0.5) a step of the median"
)


@dataclass
class CurveEncoder(TableEncoder):
    """A raw curve has a row for each scan, in order: hours, size, and the place of its line in ``lines``.

    With ``hypoxic``, the hypoxic area follows.
    """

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
    hypoxic: str | None = None
    """The column of hypoxic areas in the training data."""
    steadies: bool = False
    """Whether outliers among the early scans are replaced by a running median."""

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
        if self.hypoxic is not None:
            has_it = table.find(self.hypoxic)
            columns.append(table.numbers(self.hypoxic) if has_it else pl.Series([np.nan] * len(table)))
        wells, info = split_rows(keys, np.column_stack([column.to_numpy() for column in columns]))
        curves = [self._order_scans(table, *own) for own in zip(wells, info["sample"], strict=True)]
        reason = pl.Series([self.fault(curve) for curve in curves], dtype=pl.String)
        return Samples(curves, info.select("sample", "row", "well", reason=reason))

    def __call__(self, inputs: Inputs) -> np.ndarray:
        return np.stack([self._encode(curve) for curve in inputs]).astype(np.float32)

    def steps(self) -> str:
        steadying = _DESPIKING if self.steadies else ""
        return (
            f"Take {self.value} at {self.early_points} points {self.step_hours:g} h apart, from the first "
            f"scan at or after {self.from_hours:g} h, interpolating its logarithm{steadying}. The channels' "
            f"names say what to make of it. "
            f"The output is {self.value} at the next {self.later_points} points."
        )

    def tabulate_attributions(self, values: np.ndarray) -> pl.DataFrame:
        """A point's sizes count together. The time and the cell line belong to no one point."""
        of_size = np.array([name != "hours" and not name.startswith("is_") for name in self.channels])
        rows: list[tuple[str, float, float | None]] = [
            (f"point {at + 1} ({hours:g} h)", np.abs(values[:, of_size, at].sum(axis=1)).mean(), hours)
            for at, hours in enumerate(self.step_hours * np.arange(self.early_points))
        ]
        if not of_size.all():
            rest = np.abs(values[:, ~of_size].sum(axis=(1, 2))).mean()
            rows.append(("cell line and time of first scan", rest, None))
        schema = {"feature": pl.String, "importance": pl.Float64, "hours_after_first_scan": pl.Float64}
        return pl.DataFrame(rows, schema, orient="row")

    def early_hours(self, curve: np.ndarray) -> np.ndarray:
        return curve[0, 0] + self.step_hours * np.arange(self.early_points)

    def later_hours(self, curve: np.ndarray) -> np.ndarray:
        return self.early_hours(curve)[-1] + self.step_hours * np.arange(1, self.later_points + 1)

    def is_early(self, curve: np.ndarray) -> np.ndarray:
        return curve[:, 0] <= self.early_hours(curve)[-1] + self.step_hours / 2

    def early_sizes(self, curve: np.ndarray) -> np.ndarray:
        # A missed scan is bridged from early scans alone: a later one would leak the answer.
        sizes = sizes_at(self.early_hours(curve), curve[self.is_early(curve)])
        return despike_early(sizes) if self.steadies else sizes

    def later_sizes(self, curve: np.ndarray) -> np.ndarray:
        """The sizes to be forecast, NaN after the well's last scan."""
        hours = self.later_hours(curve)
        return np.where(hours <= curve[-1, 0] + self.step_hours / 2, sizes_at(hours, curve), np.nan)

    def on_grid(self, curves: list[np.ndarray]) -> list[np.ndarray]:
        """A row for each curve of its early sizes, first hour, later sizes and later hypoxic areas."""
        hypoxic = [hypoxic_at(self.later_hours(curve), curve, self.step_hours / 2) for curve in curves]
        early, later = list(map(self.early_sizes, curves)), list(map(self.later_sizes, curves))
        return list(map(np.array, (early, [curve[0, HOURS] for curve in curves], later, hypoxic)))

    def line_number(self, line: str | None) -> int:
        """-1 for a line that the model does not know. Letter case, spaces and hyphens do not count."""
        if line in self.lines:
            return self.lines.index(line)
        if not self.lines or (line is None and len(self.lines) == 1):
            return 0
        spellings = [_normalise_name(name) for name in self.lines]
        return spellings.index(_normalise_name(line)) if line and _normalise_name(line) in spellings else -1

    def _line_numbers(self, table: Table) -> pl.Series:
        if self.line_column is None or (len(self.lines) == 1 and not table.find(self.line_column)):
            return pl.zeros(len(table), eager=True)
        lines = table.text(self.line_column).to_list()
        numbers = {line: self.line_number(line) for line in set(lines)}
        return pl.Series([numbers[line] for line in lines])

    def _order_scans(self, table: Table, rows: np.ndarray, name: str) -> np.ndarray:
        # Instruments write a size of zero where they found nothing.
        rows = rows[(rows[:, 0] >= self.from_hours) & (rows[:, 1] > 0)]
        rows = rows[np.argsort(rows[:, 0])]
        if (repeats := rows[1:, 0][np.diff(rows[:, 0]) == 0]).size:
            raise UserError(
                f"{table.path}: well {name} has two sizes at {repeats[0]:g} h. Give each well its own name, "
                "in a column named well."
            )
        return rows

    def fault(self, curve: np.ndarray) -> str | None:
        if len(curve) and curve[0, LINE] < 0:
            return f"the model knows only the lines {listed(self.lines)}"
        if len(curve) < 2 or self.is_early(curve).sum() <= self.early_points / 2:
            return f"too few sizes among its first {self.early_points} points"
        return None

    def _encode(self, curve: np.ndarray) -> np.ndarray:
        sizes = self.early_sizes(curve)
        rows = [np.log(sizes), np.log(sizes / sizes[-1]), self.early_hours(curve)] if self.log else [sizes]
        lines = range(len(self.channels) - len(rows))
        flags = [np.full_like(sizes, curve[0, LINE] == line) for line in lines]
        return np.stack(rows + flags)


def sizes_at(hours: np.ndarray, scans: np.ndarray) -> np.ndarray:
    """Beyond the first or last scan, growth goes on at its mean rate."""
    times, sizes = scans[:, HOURS], np.log(scans[:, SIZE])
    rate = (sizes[-1] - sizes[0]) / (times[-1] - times[0] or 1)
    return np.exp(np.interp(hours, times, sizes) + rate * (hours - hours.clip(times[0], times[-1])))


def hypoxic_at(hours: np.ndarray, scans: np.ndarray, tolerance_hours: float) -> np.ndarray:
    """NaN outside the time in which it was imaged."""
    if scans.shape[1] <= HYPOXIC or not len(scans := scans[np.isfinite(scans[:, HYPOXIC])]):
        return np.full(len(hours), np.nan)
    times = scans[:, HOURS]
    is_imaged = np.abs(hours - hours.clip(times[0], times[-1])) <= tolerance_hours
    return np.where(is_imaged, np.interp(hours, times, scans[:, HYPOXIC]), np.nan)


def _normalise_name(line: str) -> str:
    return re.sub(r"[\s_-]", "", line.casefold())
