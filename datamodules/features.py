"""Feature tables: a row for each cell."""

import re
from dataclasses import dataclass

import numpy as np
from pydantic import PositiveFloat

from zoo.datamodules.tables import TableDataModule
from zoo.errors import UserError, listed
from zoo.io.tables import Table, name_key
from zoo.processing.encoders.features import FeatureEncoder

# Numbers that place a cell in an experiment without measuring it. They would give the label away.
BOOKKEEPING = {"id", "index", "row", "sample", "fold", "frame", "view", "series", "time", "time_s", "date"}
BOOKKEEPING |= {"label", "class", "batch", "plate", "experiment", "patient", "donor", "wells"}


@dataclass(eq=False, kw_only=True)
class FeatureData(TableDataModule):
    modality = "features"

    features: list[str] | None = None
    """By default, every column of numbers that is not bookkeeping."""
    asinh_cofactor: PositiveFloat | None = None

    def make_encoder(self, tables: list[Table]) -> FeatureEncoder:
        table = tables[0]
        features = (
            self._measurements(table) if self.features is None else list(map(table.require, self.features))
        )
        if self.label is not None and table.find(self.label) in features:
            raise UserError(f"data.features holds the label, {self.label}. Take it out.")
        return FeatureEncoder(features, self.asinh_cofactor, alphabetical=self.features is None)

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
