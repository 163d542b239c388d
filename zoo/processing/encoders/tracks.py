"""A cell's shape, frame by frame, on its way along a channel."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import polars as pl

from zoo.errors import UserError
from zoo.io.tables.reading import Table
from zoo.processing.encoders.base import TableEncoder, as_table, split_rows
from zoo.processing.samples import Inputs, Samples

FEWEST_FRAMES = 5
LEAST_COVERAGE = 0.6


@dataclass
class TrackEncoder(TableEncoder):
    """A raw track has a row for each frame, in order: ``x_um``, then the features."""

    modality = "tracks"
    free_axes: ClassVar[dict[int, str]] = {2: "length"}
    adds_slopes: ClassVar[bool] = True

    features: list[str]
    x_range_um: list[float]
    points: int
    resample: bool = True
    """On a grid of positions, which hides the cell's speed. Otherwise frames are padded, which shows it."""
    keys: list[str] = field(default_factory=list)
    """Where a table has these columns, cell_id may start again with each of their values."""

    @property
    def channels(self) -> list[str]:
        has_slopes = self.resample and self.adds_slopes
        return [*self.features, *(f"{name}_slope" for name in self.features if has_slopes)]

    @property
    def x_um(self) -> np.ndarray:
        return np.linspace(self.x_range_um[0], self.x_range_um[1], self.points)

    def sequence_axis(self, length: int) -> pl.Series:
        return pl.Series("x_um", self.x_um) if self.resample else super().sequence_axis(length)

    def array_columns(self) -> list[str]:
        return ["x_um", *self.features]

    def from_memory(self, data: Any) -> Samples:
        if isinstance(data, list) and data and np.ndim(data[0]) == 2:
            columns = dict(zip(self.array_columns(), np.concatenate(data).T, strict=False))
            cell_id = np.repeat(np.arange(len(data)), [len(track) for track in data])
            return self.from_table(as_table({"cell_id": cell_id, **columns}))
        return super().from_memory(data)

    def from_table(self, table: Table) -> Samples:
        has_frames = table.find("frame") is not None
        if has_frames and table.find("cell_id") is None and table.text("frame").is_duplicated().any():
            table.require("cell_id")
        cell_id = table.text("cell_id") if table.find("cell_id") else pl.Series("cell_id", ["0"] * len(table))
        keys = pl.DataFrame([*(table.text(name) for name in self.keys if table.find(name)), cell_id])
        frames = table.numbers("frame").to_numpy() if has_frames else np.arange(len(table))
        values = np.column_stack([frames, *(table.numbers(name).to_numpy() for name in self.array_columns())])
        cells, info = split_rows(keys, values)
        tracks = [self._order_frames(table, *own) for own in zip(cells, info["sample"], strict=True)]
        reason = pl.Series([self._find_fault(track) for track in tracks], dtype=pl.String)
        return Samples(tracks, info.select("sample", "row", "cell_id", reason=reason))

    def __call__(self, inputs: Inputs) -> np.ndarray:
        encode = self._resample if self.resample else self._pad
        return np.stack([encode(np.asarray(track)) for track in inputs]).astype(np.float32)

    def steps(self) -> str:
        start, end = self.x_range_um
        if not self.resample:
            return (
                f"Keep the frames from x = {start} to {end} um, and pad with zeros to {self.points} frames."
            )
        slopes = " Append each one's slope per um (numpy.gradient)." if self.adds_slopes else ""
        return (
            f"Interpolate each feature linearly at {self.points} even positions "
            f"from x = {start} to {end} um.{slopes}"
        )

    def _order_frames(self, table: Table, rows: np.ndarray, name: str) -> np.ndarray:
        rows = rows[np.isfinite(rows).all(axis=1)]
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        steps_um = np.diff(rows[:, 1])
        half_um = np.ptp(self.x_range_um) / 2
        starts_again = len(steps_um) and steps_um.min() < -half_um < 0 < np.median(steps_um)
        if starts_again or (np.diff(rows[:, 0]) == 0).any():
            raise UserError(
                f"{table.path}: cell {name} holds several tracks. Give each cell its own cell_id."
            )
        return rows[:, 1:].astype(np.float32)

    def _find_fault(self, track: np.ndarray) -> str | None:
        if len(track) < FEWEST_FRAMES:
            return f"fewer than {FEWEST_FRAMES} frames with values"
        start, end = self.x_range_um
        if np.ptp(track[:, 0].clip(start, end)) < LEAST_COVERAGE * (end - start):
            return f"covers under {LEAST_COVERAGE:.0%} of x = {start:g} to {end:g} um (data.x_range_um)"
        return "x_um falls with time, but must grow along the flow" if track[-1, 0] < track[0, 0] else None

    def _resample(self, track: np.ndarray) -> np.ndarray:
        x_um, *features = track[np.argsort(track[:, 0])].T
        grid = self.x_um
        curves = np.stack([np.interp(grid, x_um, values) for values in features])
        if not self.adds_slopes:
            return curves
        return np.concatenate([curves, np.gradient(curves, grid[1] - grid[0], axis=1)])

    def _pad(self, track: np.ndarray) -> np.ndarray:
        start, end = self.x_range_um
        frames = track[(track[:, 0] >= start) & (track[:, 0] <= end), 1:][: self.points]
        return np.pad(frames.T, ((0, 0), (0, self.points - len(frames))))
