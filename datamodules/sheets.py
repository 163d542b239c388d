"""A sample sheet that lies in a folder of tables, and says whose each of them is."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from zoo.errors import UserError, listed
from zoo.io.sample_sheet import FILE_COLUMNS, match_rows, read_sample_sheet
from zoo.io.tables import Table


def attach_sample_sheet(tables: list[tuple[Table, Path]], notes: list[str]) -> list[tuple[Table, Path]]:
    """The tables with the sheet's columns, and without the sheet: the one that names the others."""
    files = [str(table.path) for table, _ in tables]
    sheets = [table for table, place in tables if len(place.parts) == 1 and _names_others(table, files)]
    if not sheets:
        return tables
    if len(sheets) > 1:
        raise UserError(f"{listed(sheet.path for sheet in sheets)} are all sample sheets. Keep one there.")
    tables = [(table, place) for table, place in tables if table is not sheets[0]]
    samples = read_sample_sheet(sheets[0].path, [str(table.path) for table, _ in tables])
    notes += [f"{sheets[0].path} is taken as the sample sheet.", *samples.notes]
    return [
        (_with_constants(table, row), place)
        for (table, place), row in zip(tables, samples.table.iter_rows(named=True), strict=True)
    ]


def _names_others(table: Table, files: list[str]) -> bool:
    column = table.find(*FILE_COLUMNS)
    if column is None or table.text(column).drop_nulls().is_duplicated().any():
        return False
    others = [file for file in files if file != str(table.path)]
    return sum(row is not None for row in match_rows(table, column, others)) > max(1, len(others) / 2)


def _with_constants(table: Table, row: dict[str, str | None]) -> Table:
    columns = {
        table.find(name) or name: pl.lit(text, pl.String) for name, text in row.items() if name != "file"
    }
    return replace(table, cells=table.cells.with_columns(**columns))
