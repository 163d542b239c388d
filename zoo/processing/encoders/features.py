"""A table's rows, each a cell's features."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from zoo.errors import UserError
from zoo.io.tables.reading import Table, name_key
from zoo.processing.encoders.base import TableEncoder, find_drop_reasons
from zoo.processing.phase.names import FRACTAL
from zoo.processing.plate_normalisation import BATCH, mark_controls, normalise_to_controls
from zoo.processing.samples import Inputs, Samples

CELL_PLACES = ("file", "day", "replicate", "run", "well", "field", "label", "cell_id")
"""Together they name the cell of which a row is one view."""


@dataclass
class FeatureEncoder(TableEncoder):
    """Encodes a table with a row for each sample and a column for each feature.

    Args:
        features: The columns to read.
        asinh_cofactor: If given, each value becomes asinh(value / cofactor), as usual in cytometry.
        alphabetical: Hand the model its features by name, so that a file's column order changes no result.
        order: Hand them over in this order instead, which does not depend on their names either.
        normalise_by: The column that names each plate or day, if each is normalised to its own controls.
        controls: The values, in ``control_column``, that mark those.
        control_column: The column that says which rows are controls.

    Examples:
        >>> inputs = FeatureEncoder(["size", "texture"], asinh_cofactor=5)(np.ones((3, 2)))
    """

    modality = "features"

    features: list[str]
    asinh_cofactor: float | None = None
    alphabetical: bool = False
    order: list[str] | None = field(default=None, kw_only=True)
    normalise_by: str | None = field(default=None, kw_only=True)
    controls: list[str] = field(default_factory=list, kw_only=True)
    control_column: str = field(default="label", kw_only=True)

    @property
    def needs_context(self) -> bool:
        return self.normalise_by is not None

    @property
    def channels(self) -> list[str]:
        return self.order or (sorted(self.features, key=name_key) if self.alphabetical else self.features)

    @property
    def channel_families(self) -> dict[str, list[int]]:
        return {"fractal": [place for place, name in enumerate(self.channels) if name in FRACTAL]}

    def array_columns(self) -> list[str]:
        return self.features

    def from_table(self, table: Table) -> Samples:
        samples = self.read_features(table)
        if self.normalise_by is None:
            return samples
        for name in (self.normalise_by, self.control_column):
            if not table.find(name):
                raise UserError(
                    f"{table.path} has no column '{name}', and the model normalises each "
                    f"{self.normalise_by} to its controls.",
                    remedy=f"It needs {self.normalise_by}, and {self.control_column} with "
                    f"{' or '.join(self.controls)} in the controls' rows.",
                )
        return mark_controls(samples, table, self.normalise_by, self.control_column, self.controls)

    def apply_context(self, samples: Samples) -> Samples:
        if self.normalise_by is None or BATCH not in samples.info:  # done already
            return samples
        compressed = replace(samples, inputs=self._compress(np.asarray(samples.inputs)))
        return normalise_to_controls(compressed, self.normalise_by, self.controls)

    def read_features(self, table: Table) -> Samples:
        values = pl.DataFrame([table.numbers(name) for name in self.features])
        gaps = (
            pl.when(pl.nth(place).is_null()).then(pl.lit(name)) for place, name in enumerate(self.features)
        )
        row = pl.int_range(1, pl.len() + 1)
        info = values.select(sample=row.cast(pl.String), row=row, reason="no value for " + pl.coalesce(gaps))
        if table.find("cell_id"):
            info = info.with_columns(table.text("cell_id"))
        if table.find("cell_id") and table.find("view"):
            places = pl.DataFrame([table.text(name) for name in CELL_PLACES if table.find(name)])
            name = pl.concat_str(pl.all(), separator="/", ignore_nulls=True)
            cell = pl.when(pl.col("cell_id").is_not_null()).then(name)
            info = info.with_columns(table.text("view"), cell=places.select(cell).to_series())
        info = info.with_columns(reason=pl.coalesce(find_drop_reasons(table), "reason"))
        return Samples(values.cast(pl.Float32).to_numpy(order="c"), info)

    def __call__(self, inputs: Inputs) -> np.ndarray:
        places = [self.features.index(name) for name in self.channels]
        values = np.asarray(inputs, np.float32).take(places, axis=1)
        return values if self.needs_context else self._compress(values)

    def steps(self) -> str:
        scaling = f", as asinh(value / {self.asinh_cofactor})" if self.asinh_cofactor else ", unscaled"
        if self.normalise_by:
            scaling += (
                ", and then as robust z-scores: less the median, and over 1.4826 times the MAD, of the "
                f"rows of the same {self.normalise_by} whose {self.control_column} is "
                f"{' or '.join(self.controls)}"
            )
        return f"One row for each cell, with the features in the order that `channels` lists{scaling}."

    def _compress(self, values: np.ndarray) -> np.ndarray:
        return values if self.asinh_cofactor is None else np.arcsinh(values / np.float32(self.asinh_cofactor))
