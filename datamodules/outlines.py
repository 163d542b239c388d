"""Outlines: a row of radii for each frame of each cell, as in a deformability analysis's outlines.csv."""

from dataclasses import dataclass

from zoo.datamodules.tracks import TrackData
from zoo.io.tables.reading import Table
from zoo.processing.contours import RADII
from zoo.processing.encoders.outlines import CavityEncoder, OutlineEncoder


@dataclass(eq=False, kw_only=True)
class OutlineData(TrackData):
    modality = OutlineEncoder.modality

    def make_encoder(self, tables: list[Table]) -> OutlineEncoder:
        return OutlineEncoder(RADII, self.x_range_um, self.points, self.resample, self.key_columns)


@dataclass(eq=False, kw_only=True)
class CavityData(OutlineData):
    size_px: int = CavityEncoder.size_px

    def make_encoder(self, tables: list[Table]) -> CavityEncoder:
        return CavityEncoder(RADII, self.x_range_um, self.points, keys=self.key_columns, size_px=self.size_px)
