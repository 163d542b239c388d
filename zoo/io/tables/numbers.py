"""Numbers as they are spelt around the world: 1234.5, 1,234.5, 1.234,5 and 1 234,5."""

from typing import Literal

import polars as pl

DecimalMark = Literal[".", ","]
_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!")
MISSING = ("na", "n/a", "nan", "null", "none", "-", "--", "?", *_SPREADSHEET_ERRORS)
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 2000, 50
_SPACES = "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}]"
_EXPONENT = r"([eE][-+]?[0-9]+)?"


def decimal_mark(cells: pl.DataFrame, separator: str) -> DecimalMark | None:
    """The mark that a table's numbers use, or None where none of them settles it."""
    columns = cells.get_columns()[:: max(1, cells.width // _SAMPLED_COLUMNS)]
    sample = pl.concat(map(_sample, columns), rechunk=True)
    # Spreadsheets separate with semicolons where the comma is taken.
    is_continental = separator == ";" and sample.str.contains(_three_digits(",")).any()
    return _commoner_mark(sample) or ("," if is_continental else None)


def own_mark(cells: pl.Series) -> DecimalMark | None:
    """The mark that some of these numbers can only have as a decimal mark."""
    return _commoner_mark(_sample(cells))


def is_ambiguous(cells: pl.Series) -> pl.Series:
    """1,234 always is. 1.250 is beside 98, since what writes that zero would also write 98.000."""
    doubtful = cells.str.contains(_three_digits(","))
    if cells.str.contains(r"^[1-9][0-9]{0,2}$").any():
        doubtful |= cells.str.contains(_three_digits(".")) & cells.str.ends_with("0")
    return doubtful.fill_null(False)


def is_filled(cells: pl.Series) -> pl.Series:
    return (~cells.str.to_lowercase().is_in(MISSING)).fill_null(False)


def parse_numbers(cells: pl.Series, mark: DecimalMark) -> pl.Series:
    """Floats, with null for whatever is not a number."""
    if mark == "." and (values := cells.cast(pl.Float64, strict=False)).count() == cells.count():
        return values
    thousands = f"({_SPACES}|[{'.' if mark == ',' else ','}])"
    text = pl.first().str.replace("\N{MINUS SIGN}", "-")
    is_grouped = text.str.contains(rf"^[-+]?[1-9][0-9]{{0,2}}({thousands}[0-9]{{3}})+([{mark}][0-9]*)?$")
    text = pl.when(is_grouped).then(text.str.replace_all(thousands, "")).otherwise(text)
    if mark == ",":
        text = pl.when(~text.str.contains(".", literal=True)).then(text.str.replace(",", "."))
    return cells.to_frame().select(text.cast(pl.Float64, strict=False)).to_series().alias(cells.name)


def _sample(cells: pl.Series) -> pl.Series:
    return cells.gather_every(max(1, len(cells) // _SAMPLED_ROWS))


def _commoner_mark(cells: pl.Series) -> DecimalMark | None:
    points, commas = (_has_decimals(cells, mark).sum() for mark in ".,")
    return "," if commas > points else "." if points else None


def _three_digits(mark: str) -> str:
    return rf"^[-+]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$"


def _has_decimals(cells: pl.Series, mark: str) -> pl.Series:
    """Where ``mark`` can only be a decimal mark: it does not stand before a group of thousands."""
    cells = cells.filter(cells.str.contains(mark, literal=True))
    if cells.is_empty():
        return cells.is_null()
    other = "." if mark == "," else ","
    is_number = cells.str.contains(
        rf"^[-+]?([0-9]{{1,3}}(({_SPACES}|[{other}])[0-9]{{3}})+|[0-9]*)[{mark}][0-9]+{_EXPONENT}$"
    )
    return is_number & ~cells.str.contains(_three_digits(mark))


def without_blanks(cells: pl.Series) -> pl.Series:
    return cells.set(cells.str.to_lowercase().is_in(["na", "n/a", "nan", "-"]).fill_null(False), None)
