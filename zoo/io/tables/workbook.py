"""Excel and OpenDocument workbooks, as a grid of text for each sheet that shows."""

import datetime
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import polars as pl
import python_calamine as calamine

from zoo.io import limits
from zoo.io.damage import check_zip

_USED_RANGE = re.compile(rb'<(?:\w+:)?dimension ref="(?:[A-Z]+\d+:)?([A-Z]+)(\d+)"')
_SHOWN = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible


def read_sheets(path: Path) -> Iterator[tuple[str, pl.DataFrame]]:
    if is_zipfile(path):
        _check_size(path)
    # As a file object, since a suffix need not tell the format.
    with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as workbook:
        for sheet in workbook.sheets_metadata:
            if (sheet.typ, sheet.visible) == _SHOWN:
                yield sheet.name, _grid(*_load(workbook, sheet.name))


def _check_size(path: Path) -> None:
    """One stray value in a far corner makes a sheet that fits in no memory."""
    with ZipFile(path) as archive:
        check_zip(path, archive)
        for name in archive.namelist():
            with archive.open(name) as member:
                if used := _USED_RANGE.search(member.read(4096)):
                    columns = sum((letter - 64) * 26**place for place, letter in enumerate(used[1][::-1]))
                    limits.SHEET_CELLS.check(path, columns * int(used[2]))


def _load(workbook: calamine.CalamineWorkbook, name: str) -> tuple[calamine.CalamineSheet, list[Any]]:
    """A sheet, and the corners of its merged cells."""
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:  # OpenDocument
        return workbook.get_sheet_by_name(name, load_merged_cells=False), []
    return sheet, sheet.merged_cell_ranges or []


def _grid(sheet: calamine.CalamineSheet, merged: list[Any]) -> pl.DataFrame:
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in merged:
        for row in rows[top : bottom + 1]:
            # Across a row, only the wells of a plate's grid share a value; anything else is a heading.
            side = next((cell for cell in row[:left] if cell != ""), None)
            is_plate_row = isinstance(side, str) and re.fullmatch("A?[A-Z]", side)
            for column in range(left, min(len(row), (right if is_plate_row else left) + 1)):
                row[column] = rows[top][left]
    columns = enumerate(zip(*rows, strict=True))
    return pl.DataFrame(pl.Series(str(at), list(map(_text, cells)), pl.String) for at, cells in columns)


def _text(cell: Any) -> str | None:
    match cell:
        case str():
            return cell or None
        case bool():
            return str(cell).lower()
        case float():
            return f"{cell:.15g}"  # the digits that a spreadsheet shows
        case datetime.datetime():
            return str(cell).removesuffix(" 00:00:00")
    return str(cell)
