"""Tables as people save them: any separator, decimal commas, titles, empty rows, any letter case."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import polars as pl
from charset_normalizer import from_path

from zoo.errors import UserError, nearest
from zoo.io.fcs import FCS_SUFFIXES, read_fcs
from zoo.io.files import PathLike, atomic, existing
from zoo.io.numbers import MISSING, DecimalMark, decimal_mark, is_ambiguous, parse_numbers

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES, *FCS_SUFFIXES)
SEPARATORS = "\t;|,"
HEAD_ROWS = 200
LINE = "__line__"
FORMULA_START = r"[=+\-@\t\r]"


@dataclass(frozen=True)
class Table:
    """A file's cells as text. A column gets its type when it is asked for, so the label 01 stays 01."""

    path: Path
    cells: pl.DataFrame
    lines: pl.Series
    """Each row's number in the file, for messages."""
    separator: str = ","
    preamble: tuple[str, ...] = ()
    """The lines above the header."""

    @property
    def columns(self) -> list[str]:
        return self.cells.columns

    def __len__(self) -> int:
        return self.cells.height

    def find(self, *names: str) -> str | None:
        """The file's own spelling of the first of ``names`` that it has."""
        for name in names:
            if name in self.columns:
                return name
            if matches := [column for column in self.columns if name_key(column) == name_key(name)]:
                if len(matches) > 1:
                    raise UserError(f"{self.path}: '{name}' could be {' or '.join(matches)}. Rename one.")
                return matches[0]
        return None

    def require(self, name: str) -> str:
        if (column := self.find(name)) is None:
            raise UserError(f"{self.path} has no column '{name}'. {nearest(name, self.columns)}")
        return column

    def text(self, name: str) -> pl.Series:
        """A column as text, null where a cell is empty."""
        return self.cells[self.require(name)].alias(name)

    def numbers(self, name: str) -> pl.Series:
        """A column as floats, null where a value is missing. Other text is an error."""
        cells = self.text(name)
        values = self._parsed(cells)
        if values.has_nulls():
            self._refuse(cells, values.is_null() & _filled(cells), "is not a number. Correct or empty it")
        if self._mark is None:
            self._refuse(cells, is_ambiguous(cells), "could hold decimals or thousands. Use decimal points")
        return values.set(values.is_infinite().fill_null(False), None).fill_nan(None)

    def setting(self, name: str) -> pl.Series:
        """A column as it would be typed on the command line: text, with numbers in plain digits."""
        cells = self.text(name)
        if self._parsed(cells).count() < _filled(cells).sum():
            return cells
        spelt = self.numbers(name).cast(pl.String).str.strip_suffix(".0")
        return cells.zip_with(spelt.is_null() | cells.str.contains(r"^\d+$"), spelt)

    def is_numeric(self, name: str) -> bool:
        """Whether most of a column's filled cells are numbers."""
        cells = self.text(name).drop_nulls().head(10 * HEAD_ROWS)
        cells = cells.filter(_filled(cells))
        return self._parsed(cells).count() > len(cells) / 2

    def _parsed(self, cells: pl.Series) -> pl.Series:
        return parse_numbers(cells, self._mark or ".")

    @cached_property
    def _mark(self) -> DecimalMark | None:
        return decimal_mark(self.cells, self.separator)

    def _refuse(self, cells: pl.Series, wrong: pl.Series, problem: str) -> None:
        if wrong.any():
            row = wrong.arg_true()[0]
            where = f"{self.path}, line {self.lines[row]}, column '{cells.name}'"
            raise UserError(f"{where}: '{cells[row]}' {problem}.")


def name_key(name: str) -> str:
    """What two spellings of one column share: 'Dry Mass' is dry_mass, and µm is um."""
    return re.sub(r"[\s_]+", "_", name.strip().casefold().replace("\N{GREEK SMALL LETTER MU}", "u"))


def read_table(path: PathLike) -> Table:
    path = existing(path)
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give the table's own path.")
    if path.suffix.lower() in FCS_SUFFIXES:
        return _read_events(path)
    grid, separator = (_read_workbook(path), ",") if is_workbook(path) else _read_delimited(path)
    grid = (
        grid.select(pl.all().str.strip_chars().pipe(_unguarded).replace("", None))
        .with_row_index(LINE, offset=1)
        .filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()))
    )
    lines = grid.drop_in_place(LINE)
    grid = grid.select(column for column in grid if column.count())
    start = _header_row(grid.head(HEAD_ROWS).rows())
    if grid.height <= start + 1:
        raise UserError(f"{path} has no rows below its header.")
    names = [name or f"unnamed_{position}" for position, name in enumerate(grid.row(start))]
    if repeated := [name for name, uses in Counter(names).items() if uses > 1]:
        raise UserError(f"{path} has two columns named '{repeated[0]}'. Rename one, or add a header row.")
    grid.columns = names
    preamble = tuple(" ".join(filter(None, row)) for row in grid[:start].rows())
    return Table(path, grid[start + 1 :], lines[start + 1 :], separator, preamble)


def write_table(path: Path, table: pl.DataFrame) -> None:
    """Write CSV in which no text passes for a spreadsheet formula. ``read_table`` undoes the guard."""
    table = table.with_columns(_as_text(pl.col(pl.String)), pl.col(pl.Float32, pl.Float64).fill_nan(None))
    table.columns = (
        pl.select(_as_text(pl.lit(pl.Series(table.columns, dtype=pl.String)))).to_series().to_list()
    )
    with atomic(path) as temporary:
        table.write_csv(temporary)


def read_written(path: Path) -> pl.DataFrame:
    """The cells of what ``write_table`` wrote, as text. It may have no rows."""
    return pl.read_csv(path, infer_schema=False, glob=False).select(_unguarded(pl.all()))


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOK_SUFFIXES


def _as_text(text: pl.Expr) -> pl.Expr:
    is_number = text.cast(pl.Float64, strict=False).is_not_null()
    return pl.when(is_number).then(text).otherwise(text.str.replace(f"^('*{FORMULA_START})", "'$1"))


def _unguarded(text: pl.Expr) -> pl.Expr:
    return text.str.replace(f"^'('*{FORMULA_START})", "$1")


def _filled(cells: pl.Series) -> pl.Series:
    return (~cells.str.to_lowercase().is_in(MISSING)).fill_null(False)


def _read_events(path: Path) -> Table:
    if (events := read_fcs(path)).is_empty():
        raise UserError(f"{path} holds no events. Leave it out.")
    return Table(path, events.cast(pl.String), pl.int_range(1, len(events) + 1, eager=True))


def _read_workbook(path: Path) -> pl.DataFrame:
    import fastexcel

    try:
        sheet = fastexcel.read_excel(path).load_sheet(0, header_row=None, skip_rows=0, dtypes="string")
    except fastexcel.FastExcelError as error:
        raise UserError(f"{path} is not a readable workbook. Save it again, or as CSV.") from error
    return pl.DataFrame(sheet)


def _read_delimited(path: Path) -> tuple[pl.DataFrame, str]:
    readings = from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf)
    # Nearly any bytes pass for cp1252, so a valid Unicode reading wins however odd it looks.
    decoded = min(readings, key=lambda reading: reading.encoding == "cp1252", default="")
    text = str(decoded).replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip() or "\0" in text:
        raise UserError(
            f"{path} is empty, or is not a table. Save it as CSV (UTF-8) or as an Excel workbook."
        )
    try:
        head = list(islice(io.StringIO(text[:1_000_000]), HEAD_ROWS))
        widths = {mark: [len(row) for row in csv.reader(head, delimiter=mark)] for mark in SEPARATORS}
        separator = max(SEPARATORS, key=lambda mark: _regularity(widths[mark]))
        schema = {str(position): pl.String for position in range(max(widths[separator]))}
        # A first line of full width keeps a short title from setting the number of columns.
        source = f"{separator.join(schema)}\n{text}".encode()
        return pl.read_csv(source, separator=separator, schema=schema), separator
    except (csv.Error, pl.exceptions.PolarsError) as error:
        raise UserError(
            f"{path} has a row with too many fields, or a quote that is not closed. Save it again as CSV."
        ) from error


def _regularity(widths: Sequence[int]) -> int:
    """How many rows a separator splits into the same number of fields."""
    return max(Counter(width for width in widths if width > 1).values(), default=0)


def _header_row(rows: Sequence[Sequence[str | None]]) -> int:
    """The first row that fills most of the table's width; titles and notes above it are narrower."""
    filled = [sum(cell is not None for cell in row) for row in rows]
    widest = max(filled, default=0)
    for position, (row, count) in enumerate(zip(rows, filled, strict=True)):
        names_all_but_an_index = count == widest - 1 and row[0] is None
        if count == widest or names_all_but_an_index or (count > 2 and count > 0.7 * widest):
            return position
    return 0
