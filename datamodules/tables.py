"""Datamodules that read a table, or a folder of tables."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl

from zoo.datamodules.analysis import Analysis, select_kept_rows
from zoo.datamodules.arrays import ArrayDataModule, folder_columns
from zoo.datamodules.groups import IDENTIFIER
from zoo.datamodules.sheets import attach_sample_sheet
from zoo.datamodules.survey import TableSurvey
from zoo.errors import UserError, nearest
from zoo.io.files import find_files
from zoo.io.tables.fcs import MEMORY_TO_TRAIN, check_events_fit
from zoo.io.tables.reading import TABLE_SUFFIXES, Table, name_key, read_table
from zoo.processing.encoders.base import TableEncoder, as_table
from zoo.processing.samples import Samples, concatenate
from zoo.stats.design.codes import to_codes


@dataclass(eq=False, kw_only=True)
class TableDataModule(ArrayDataModule):
    """A subclass gives ``make_encoder``, and ``simulate`` if it can do without a ``path``."""

    modality: ClassVar[str] = ""
    """Chooses the table of an analysis folder."""

    label: str | None = "label"

    def make_encoder(self, tables: list[Table]) -> TableEncoder:
        raise NotImplementedError

    def simulate(self) -> pl.DataFrame | None:
        return None

    @property
    def label_column(self) -> str | None:
        return self.label

    @cached_property
    def survey(self) -> TableSurvey:
        return TableSurvey(
            self.tables(), self.label_column, self.levels, self.key_columns, self._survey_codes
        )

    @cached_property
    def analysis(self) -> Analysis | None:
        """If ``path`` is the output folder of ``cytozoo analyze``."""
        return None if self.path is None else Analysis.at(self.path, self.modality)

    def tables(self) -> list[tuple[Table, Path]]:
        """Each table, with its place below ``path``."""
        if self.path is None and (simulated := self.simulate()) is not None:
            return [(as_table(simulated, "simulated"), Path("simulated"))]
        if self.analysis is not None:
            return [(self.analysis.table(self.notes, self.label_column), Path(self.analysis.dataset.table))]
        files = find_files([self.required_path()], TABLE_SUFFIXES)
        check_events_fit((file.path for file in files), MEMORY_TO_TRAIN)
        tables = attach_sample_sheet(
            [(self.open_table(file.path), file.relative) for file in files], self.notes
        )
        return [(select_kept_rows(table, self.notes), place) for table, place in tables]

    def open_table(self, path: Path) -> Table:
        return read_table(path)

    @property
    def key_columns(self) -> list[str]:
        """The columns that say where a sample is from, and so are never features."""
        names = ["file", *self.levels, self.label_column, None if self.group == "auto" else self.group]
        return list({name_key(name): name for name in names if name}.values())

    def read(self) -> Samples:
        tables = self.survey.tables
        if self.encoder is None:
            self.encoder = self.make_encoder([table for table, _ in tables])
        parts = [self._samples(table, place, several=len(tables) > 1) for table, place in tables]
        starts = np.cumsum([0, *(len(table) for table, _ in tables)])
        rows = [start + part.info["row"].to_numpy() - 1 for start, part in zip(starts, parts, strict=False)]
        samples = self.encoder.apply_context(concatenate(parts))
        return samples.with_info(samples.info.with_columns(self.surveyed_columns(np.concatenate(rows))))

    def surveyed_columns(self, rows: np.ndarray) -> list[pl.Series]:
        """What ``info`` takes from the survey. ``rows`` are the samples' first, counted over all tables."""
        if self.group != "auto":
            return []
        return [column[rows].alias(IDENTIFIER + column.name) for column in self.survey.identifiers]

    def _survey_codes(self, info: pl.DataFrame) -> np.ndarray:
        """Numbers that repeat count as classes here, so that a dose's logarithm is taken for no feature."""
        repeats = self.numeric_labels and info["label"].n_unique() <= len(info) / 3
        return to_codes(info["label"]) if repeats else self.class_codes(info)

    def _samples(self, table: Table, place: Path, several: bool) -> Samples:
        assert isinstance(self.encoder, TableEncoder)
        samples = self.encoder.from_table(table)
        given = folder_columns(place) | ({"recording": place.as_posix()} if several else {})
        rows = samples.info["row"] - 1
        readers = {"recording": table.text}
        if self.numeric_labels and self.label and table.find(self.label) and table.is_numeric(self.label):
            readers["label"] = table.numbers
        columns = {
            name: readers.get(name, table.labels)(column)[rows]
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
        if (label := self.label_column) is not None and ("label" not in given or table.find(label)):
            if not table.find(label):
                problem = f"{table.path} has no column '{label}'. {nearest(label, table.columns)}"
                raise UserError(f"{problem} Name the column of labels with data.label=COLUMN.")
            sources["label"] = label
        if self.group is not None and self.group != "auto" and self.group not in given:
            sources[self.group] = self.group
        return sources
