"""Numbers as they are spelt around the world: 1234.5, 1,234.5, 1.234,5 and 1 234,5."""

from typing import Literal

import polars as pl

DecimalMark = Literal[".", ","]
MISSING = ("na", "n/a", "nan", "null", "none", "-", "--", "?", "#n/a", "#div/0!", "#value!", "#num!")
_SPACES = "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}]"
_EXPONENT = r"([eE][-+]?\d+)?"


def decimal_mark(cells: pl.DataFrame, separator: str) -> DecimalMark | None:
    """The mark that a table's numbers use, or None where none of them settles it."""
    sample = pl.concat(cells.gather_every(max(1, cells.height // 2000)).get_columns())
    points, commas = (_has_decimals(sample, mark).sum() for mark in ".,")
    if points or commas:
        return "," if commas > points else "."
    # Spreadsheets separate with semicolons where the comma is taken.
    return "," if separator == ";" and is_ambiguous(sample).any() else None


def is_ambiguous(cells: pl.Series) -> pl.Series:
    return cells.str.contains(r"^[-+]?[1-9]\d{0,2},\d{3}$").fill_null(False)


def parse_numbers(cells: pl.Series, mark: DecimalMark) -> pl.Series:
    """Floats, with null for whatever is not a number."""
    if mark == "." and (values := cells.cast(pl.Float64, strict=False)).count() == cells.count():
        return values
    thousands = f"({_SPACES}|[{'.' if mark == ',' else ','}])"
    text = pl.first().str.replace("\N{MINUS SIGN}", "-")
    is_grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({thousands}\d{{3}})+([{mark}]\d*)?$")
    text = pl.when(is_grouped).then(text.str.replace_all(thousands, "")).otherwise(text)
    if mark == ",":
        text = pl.when(~text.str.contains(".", literal=True)).then(text.str.replace(",", "."))
    return cells.to_frame().select(text.cast(pl.Float64, strict=False)).to_series().alias(cells.name)


def _has_decimals(cells: pl.Series, mark: str) -> pl.Series:
    """Where ``mark`` can only be a decimal mark: it does not stand before a group of thousands."""
    other = "." if mark == "," else ","
    is_number = cells.str.contains(
        rf"^[-+]?(\d{{1,3}}(({_SPACES}|[{other}])\d{{3}})+|\d*)[{mark}]\d+{_EXPONENT}$"
    )
    return is_number & ~cells.str.contains(rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$")
