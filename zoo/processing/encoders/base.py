"""What every encoder does. A checkpoint stores its encoder's fields, so they are plain JSON values."""

import os
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from zoo.errors import UserError
from zoo.io.tables.frames import is_frame
from zoo.io.tables.reading import TABLE_SUFFIXES, Table, read_table
from zoo.io.tables.reading import as_table as as_table
from zoo.processing.samples import Inputs, Samples

IMAGE_AXES = {2: "height", 3: "width"}


@dataclass
class Encoder(ABC):
    """A model's preprocessing, which training, prediction and exports share.

    A subclass is a dataclass whose fields are JSON values, and a checkpoint stores them. It is never changed
    once made, but not frozen: Lightning's DDP refuses a datamodule with frozen fields.

    Examples:
        >>> @dataclass
        ... class SpectrumEncoder(Encoder):
        ...     bands: list[str]
        ...     suffixes = (".npy",)
        ...     channels = property(lambda self: self.bands)
        ...
        ...     def read(self, path):
        ...         return self.from_memory(np.load(path, allow_pickle=False))
        ...
        ...     def __call__(self, inputs):
        ...         return np.log1p(inputs, dtype=np.float32)
        ...
        ...     def steps(self):
        ...         return "Take log(1 + x) of each band."
    """

    suffixes: ClassVar[tuple[str, ...]] = ()
    """The files that ``read`` opens."""
    modality: ClassVar[str] = ""
    """Chooses the table of an analysis folder."""
    free_axes: ClassVar[dict[int, str]] = {}
    """The axes after the channels on which an export takes any size."""

    @abstractmethod
    def read(self, path: Path) -> Samples:
        """Read the raw samples in one file.

        Args:
            path: A file with one of the ``suffixes``.

        Returns:
            Its samples, each with a ``sample`` name, and with a ``reason`` if it cannot be used.
        """

    @abstractmethod
    def __call__(self, inputs: Inputs) -> np.ndarray:
        """Preprocess a batch.

        Args:
            inputs: One raw array for each sample, as in ``Samples.inputs``.

        Returns:
            The model's input: float32, (samples, channels, ...).
        """

    @abstractmethod
    def steps(self) -> str:
        """What ``__call__`` does, in words, for whoever uses an export without cytozoo."""

    @property
    @abstractmethod
    def channels(self) -> list[str]:
        """A name for each place on the second axis."""

    @property
    def channel_families(self) -> dict[str, list[int]]:
        """The places of the channels of each family that a model may treat apart."""
        return {}

    @property
    def needs_context(self) -> bool:
        """Whether a sample's input depends on other samples, so that all must be read before any is used."""
        return False

    def apply_context(self, samples: Samples) -> Samples:
        """All that were read, made ready for ``__call__``. To do so again changes nothing."""
        return samples

    def predictor_kind(self, kind: str) -> str:
        """Which predictor runs a model of this ``kind`` on these inputs."""
        return kind

    def accept(self, data: Any) -> Samples:
        """The raw samples in what a caller gave to ``predict``."""
        if isinstance(data, str | os.PathLike) and not Path(data).is_dir():
            return self.read(Path(data))
        if any(isinstance(item, str | os.PathLike) for item in (data if isinstance(data, list) else [data])):
            raise UserError("predict takes one file. For folders and lists of files, use zoo.predict.")
        return self.from_memory(data)

    def from_memory(self, data: Any) -> Samples:
        """The raw samples in arrays or tables that ``predict`` was given."""
        return number_samples(data)

    def sequence_axis(self, length: int) -> pl.Series:
        """The name and coordinates of the last axis of encoded sequences."""
        return pl.Series("frame", np.arange(length))

    def tabulate_attributions(self, values: np.ndarray) -> pl.DataFrame:
        """The ``importance`` of each ``feature`` and place, from attributions shaped like encoded inputs."""
        importance = np.abs(values).mean(axis=0)
        channel, *places = np.indices(importance.shape).reshape(importance.ndim, -1)
        table = {"feature": pl.Series(self.channels).gather(channel), "importance": importance.ravel()}
        if len(places) == 1:
            return pl.DataFrame(table).with_columns(self.sequence_axis(values.shape[2]).gather(places[0]))
        return pl.DataFrame(table | dict(zip(("y_px", "x_px"), places, strict=False)))

    def to_json(self) -> dict[str, Any]:
        return {"_target_": f"{type(self).__module__}.{type(self).__qualname__}", **asdict(self)}


@dataclass
class TableEncoder(Encoder):
    """Its samples are rows, or sets of rows, of a table."""

    suffixes = TABLE_SUFFIXES

    @abstractmethod
    def from_table(self, table: Table) -> Samples:
        """The table's samples. ``info`` gives each one's ``sample`` name and first ``row``, from 1."""

    @abstractmethod
    def array_columns(self) -> list[str]:
        """How to read the columns of a bare array."""

    def read(self, path: Path) -> Samples:
        return self.from_table(read_table(path))

    def from_memory(self, data: Any) -> Samples:
        return self.from_table(as_table(self.name_columns(data)))

    def name_columns(self, data: Any) -> Any:
        """A bare array as a dict of columns. A frame or a dict stays as it is."""
        if isinstance(data, dict) or is_frame(data):
            return data
        names, values = self.array_columns(), np.atleast_2d(data)
        if values.shape[1:] != (len(names),):
            raise UserError(f"Expected rows of {', '.join(names)}, but the array's shape is {values.shape}.")
        return dict(zip(names, values.T, strict=True))


def find_drop_reasons(table: Table) -> pl.Series:
    """For each row, why an assay's filters dropped it; null if they kept it, or the table is no assay's."""
    if not (table.find("kept") and table.find("reason")):
        return pl.repeat(None, table.cells.height, dtype=pl.String, eager=True)
    is_dropped = table.text("kept").str.to_lowercase().is_in(["false", "0"])
    return pl.select(pl.when(is_dropped).then(table.text("reason").fill_null("not kept"))).to_series()


def number_samples(inputs: Inputs) -> Samples:
    return Samples(inputs, pl.DataFrame({"sample": range(1, len(inputs) + 1)}).cast(pl.String))


def split_rows(keys: pl.DataFrame, values: np.ndarray) -> tuple[list[np.ndarray], pl.DataFrame]:
    """Gather the rows of ``values`` that share their keys, in the order in which the keys first appear."""
    sets = keys.with_row_index("row").group_by(keys.columns, maintain_order=True).agg("row")
    ends = sets["row"].list.len().cum_sum().to_numpy()
    name = pl.concat_str(keys.columns, separator="/", ignore_nulls=True)
    info = sets.with_columns(sample=name, row=pl.col("row").list.first() + 1)
    return np.split(values[sets["row"].explode().to_numpy()], ends[:-1]), info
