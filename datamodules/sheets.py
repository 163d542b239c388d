"""A sample sheet that lies in a folder of data, and says whose each file is."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from zoo.datamodules.groups import IDENTIFIER
from zoo.errors import UserError, listed
from zoo.io.tables.reading import TABLE_SUFFIXES, Table, read_table
from zoo.io.tables.sample_sheet import FILE_COLUMNS, match_rows, read_sample_sheet
from zoo.processing.encoders.base import as_table
from zoo.processing.samples import Samples
from zoo.stats.design.codes import to_codes
from zoo.stats.design.columns import assign_roles, read_typed_columns


def attach_sample_sheet(tables: list[tuple[Table, Path]], notes: list[str]) -> list[tuple[Table, Path]]:
    """The tables with the sheet's columns, and without the sheet: the one that names the others."""
    at_top = [table for table, place in tables if len(place.parts) == 1]
    if (sheet := _choose_sheet(at_top, [str(table.path) for table, _ in tables])) is None:
        return tables
    tables = [(table, place) for table, place in tables if table is not sheet]
    rows = _read_rows(sheet, [str(table.path) for table, _ in tables], notes)
    return [
        (_with_constants(table, row), at) for (table, at), row in zip(tables, rows.to_dicts(), strict=True)
    ]


def find_sample_sheet(folder: str, files: Sequence[str]) -> Table | None:
    """The table at the top of a folder of pictures that names most of them."""
    tables = []
    for path in sorted(Path(folder).expanduser().glob("*")):
        if path.suffix.lower() in TABLE_SUFFIXES:
            with suppress(UserError):  # a README.txt is no table, and no fault
                tables.append(read_table(path))
    return _choose_sheet(tables, files)


def attach_identifiers(samples: Samples, folder: str, group: str | None, notes: list[str]) -> Samples:
    """Pictures with the columns of their folder's sample sheet that could group them, or with ``group``."""
    files = samples.info["file"]
    names = files.unique(maintain_order=True).to_list()
    if (sheet := find_sample_sheet(folder, names)) is None:
        return samples
    rows = _read_rows(sheet, names, notes)
    table = as_table(files.to_frame("file").join(rows, "file", maintain_order="left"))
    return samples.with_info(samples.info.with_columns(find_identifiers(table, samples.info["label"], group)))


def find_identifiers(table: Table, labels: pl.Series, group: str | None) -> list[pl.Series]:
    """Of a table with ``file`` and a row for each sample, the columns that could group them, or ``group``."""
    if group != "auto":
        return [table.labels(group).alias(group)] if group and table.find(group) else []
    roles = assign_roles(read_typed_columns(table), to_codes(labels), ["file"])
    return [table.labels(name).alias(IDENTIFIER + name) for name in roles.identifiers if name != "file"]


def _choose_sheet(tables: list[Table], files: Sequence[str]) -> Table | None:
    sheets = [table for table in tables if _names_others(table, files)]
    if len(sheets) > 1:
        raise UserError(f"{listed(sheet.path for sheet in sheets)} are all sample sheets. Keep one there.")
    return sheets[0] if sheets else None


def _names_others(table: Table, files: Sequence[str]) -> bool:
    column = table.find(*FILE_COLUMNS)
    if column is None or table.text(column).drop_nulls().is_duplicated().any():
        return False
    others = [file for file in files if file != str(table.path)]
    return sum(row is not None for row in match_rows(table, column, others)) > max(1, len(others) / 2)


def _read_rows(sheet: Table, files: list[str], notes: list[str]) -> pl.DataFrame:
    samples = read_sample_sheet(sheet.path, files)
    notes += [f"{sheet.path} is taken as the sample sheet.", *samples.notes]
    return samples.table


def _with_constants(table: Table, row: dict[str, str | None]) -> Table:
    columns = [pl.lit(row[name], pl.String).alias(table.find(name) or name) for name in row if name != "file"]
    return replace(table, cells=table.cells.with_columns(columns))
