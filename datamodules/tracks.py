"""Tracks: a row for each frame of each cell in a deformability channel."""

from dataclasses import dataclass, field
from typing import Annotated

import polars as pl
from pydantic import Field, PositiveInt

from zoo.assays.deformability.simulator.tracks import simulate_tracks
from zoo.datamodules.tables import TableDataModule
from zoo.io.tables.reading import Table
from zoo.processing.encoders.tracks import TrackEncoder

SHAPE_FEATURES = ("aspect_ratio", "perimeter_um", "deformability", "area_um2")


@dataclass(eq=False, kw_only=True)
class TrackData(TableDataModule):
    modality = TrackEncoder.modality

    features: list[str] | None = None
    """By default, those of the paper's four shape features that the table has."""
    x_range_um: Annotated[list[float], Field(min_length=2, max_length=2)] = field(
        default_factory=lambda: [-30.0, 170.0]
    )
    points: Annotated[int, Field(ge=2)] = 20
    resample: bool = True
    simulated_cells: PositiveInt = 600

    def simulate(self) -> pl.DataFrame:
        return simulate_tracks(self.simulated_cells, self.seed)

    def make_encoder(self, tables: list[Table]) -> TrackEncoder:
        present = [name for name in SHAPE_FEATURES if tables[0].find(name)]
        features = self.features or present or ["aspect_ratio"]
        return TrackEncoder(features, self.x_range_um, self.points, self.resample, self.key_columns)
