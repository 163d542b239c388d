"""Feature tables: a row for each cell."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import PositiveFloat

from zoo.datamodules.phase import describe_unused_optics, find_maps, labelled_maps, simulated_views
from zoo.datamodules.tables import TableDataModule
from zoo.errors import UserError, listed, nearest
from zoo.io.optics import Optics, stated_optics
from zoo.io.tables import Table, name_key
from zoo.processing.encoders.base import as_table
from zoo.processing.encoders.features import FeatureEncoder
from zoo.processing.encoders.phase import PhaseEncoder
from zoo.processing.phase.names import FEATURES, IN_PIXELS
from zoo.processing.samples import Samples

# Numbers that place a cell in an experiment without measuring it. They would give the label away.
BOOKKEEPING = {"id", "index", "row", "sample", "fold", "frame", "view", "series", "time", "time_s", "date"}
BOOKKEEPING |= {"label", "class", "batch", "plate", "experiment", "patient", "donor", "wells"}


@dataclass(eq=False, kw_only=True)
class FeatureData(TableDataModule):
    modality = FeatureEncoder.modality

    features: list[str] | None = None
    """By default, every column of numbers that is not bookkeeping."""
    asinh_cofactor: PositiveFloat | None = None
    pixel_size_um: float | None = None
    wavelength_nm: float | None = None

    def read(self) -> Samples:
        if self.path is None or self.analysis or not (maps := find_maps(self.path)):
            return super().read()
        optics = Optics(self.pixel_size_um, self.wavelength_nm).checked("data.")
        self.notes += describe_unused_optics(maps, optics)
        self.encoder = self.encoder or self._map_encoder(stated_optics(maps[0].path).over(optics))
        if not isinstance(self.encoder, PhaseEncoder):
            raise UserError(f"{self.path} holds pictures, but the model reads a table of other features.")
        optics = optics.over(Optics(self.encoder.pixel_size_um, self.encoder.wavelength_nm))
        self.encoder = replace(
            self.encoder, pixel_size_um=optics.pixel_size_um, wavelength_nm=optics.wavelength_nm
        )
        return labelled_maps(maps, self.encoder)

    def tables(self) -> list[tuple[Table, Path]]:
        if self.path is not None:
            return super().tables()
        views = simulated_views(self.seed).select("label", "run", "cell_id", "view", *FEATURES)
        return [(as_table(views, "simulated"), Path("simulated"))]

    def _map_encoder(self, optics: Optics) -> PhaseEncoder:
        names = FEATURES
        if not (self.pixel_size_um or self.wavelength_nm or (optics.pixel_size_um and optics.wavelength_nm)):
            names = IN_PIXELS
            self.notes.append("Features are in pixels. data.pixel_size_um and data.wavelength_nm give units.")
        for name in set(self.features or ()) - set(names):
            raise UserError(f"data.features: phase maps give no '{name}'. {nearest(name, names)}")
        return PhaseEncoder(
            self.features or list(names), self.asinh_cofactor, alphabetical=self.features is None
        )

    def make_encoder(self, tables: list[Table]) -> FeatureEncoder:
        table = tables[0]
        features = (
            self._measurements(table) if self.features is None else list(map(table.require, self.features))
        )
        if self.label is not None and table.find(self.label) in features:
            raise UserError(f"data.features holds the label, {self.label}. Take it out.")
        kind = PhaseEncoder if set(features) <= set(FEATURES) else FeatureEncoder
        return kind(features, self.asinh_cofactor, alphabetical=self.features is None)

    def _measurements(self, table: Table) -> list[str]:
        if self.analysis is not None and (usual := self.analysis.features(table)):
            return usual
        keys = set(map(name_key, self.key_columns))
        others = [name for name in table.columns if name_key(name) not in keys]
        features = [name for name in others if table.is_numeric(name) and not _is_bookkeeping(table, name)]
        if not features:
            raise UserError(
                f"{table.path} has no columns of measurements. Name them with data.features=[a,b]."
            )
        if unused := [name for name in others if name not in features]:
            self.notes.append(
                f"Not used as features: {listed(unused, most=10)}. data.features chooses others."
            )
        return features


def _is_bookkeeping(table: Table, name: str) -> bool:
    key = name_key(name)
    if key in BOOKKEEPING or key.endswith("_id") or key.startswith("unnamed"):
        return True
    values = table.numbers(name).drop_nulls().to_numpy()
    # A refractive index is a measurement; an index in whole numbers is not.
    is_numbering = re.search(r"(?i:index|idx)$|[a-z]I[dD]$", name) and (values == values.round()).all()
    return bool(is_numbering or (np.diff(values) == 1).all())
