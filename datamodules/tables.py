"""Datamodules that read a table, or a folder of tables."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import polars as pl

from zoo.datamodules.analysis import Analysis, kept_rows
from zoo.datamodules.arrays import ArrayDataModule, folder_columns
from zoo.io.files import find_files
from zoo.io.tables import TABLE_SUFFIXES, Table, name_key, read_table
from zoo.processing.encoders.base import TableEncoder
from zoo.processing.samples import Samples, concatenate


@dataclass(eq=False, kw_only=True)
class TableDataModule(ArrayDataModule):
    """A subclass gives ``make_encoder``."""

    modality: ClassVar[str] = ""
    """Chooses the table of an analysis folder."""

    label: str | None = "label"

    def make_encoder(self, tables: list[Table]) -> TableEncoder:
        raise NotImplementedError

    @cached_property
    def analysis(self) -> Analysis | None:
        """If ``path`` is the output folder of ``cytozoo analyze``."""
        return None if self.path is None else Analysis.at(self.path, self.modality)

    def tables(self) -> list[tuple[Table, Path]]:
        """Each table, with its place below ``path``."""
        if self.analysis is not None:
            return [(self.analysis.table(self.notes, self.label), Path(self.analysis.dataset.table))]
        return [
            (kept_rows(read_table(file.path), self.notes), file.relative)
            for file in find_files([self.required_path()], TABLE_SUFFIXES)
        ]

    @property
    def key_columns(self) -> list[str]:
        """The columns that say where a sample is from, and so are never features."""
        names = ["file", *self.levels, self.label, None if self.group == "auto" else self.group]
        return list({name_key(name): name for name in names if name}.values())

    def read(self) -> Samples:
        tables = self.tables()
        if self.encoder is None:
            self.encoder = self.make_encoder([table for table, _ in tables])
        return concatenate([self._samples(table, place, several=len(tables) > 1) for table, place in tables])

    def _samples(self, table: Table, place: Path, several: bool) -> Samples:
        assert isinstance(self.encoder, TableEncoder)
        samples = self.encoder.from_table(table)
        given = folder_columns(place) | ({"recording": place.as_posix()} if several else {})
        rows = samples.info["row"] - 1
        columns = {
            name: (table.text if name == "recording" else table.labels)(column)[rows]
            for name, column in self._sources(table, given).items()
        }
        info = samples.info.with_columns(
            file=pl.lit(str(table.path)),
            sample=(f"{place.as_posix()}:" if several else "") + pl.col("sample"),
            **{name: pl.lit(value) for name, value in given.items()} | columns,
        )
        return samples.with_info(info)

    def _sources(self, table: Table, given: dict[str, str]) -> dict[str, str]:
        """For each column that ``info`` takes from the table, its name there."""
        sources = {level: level for level in self.levels if table.find(level)}
        if table.find("file"):
            sources["recording"] = "file"
        if self.label is not None and ("label" not in given or table.find(self.label)):
            sources["label"] = self.label
        if self.group is not None and self.group != "auto" and self.group not in given:
            sources[self.group] = self.group
        return sources
