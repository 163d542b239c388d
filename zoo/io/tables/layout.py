"""Where the table lies in a grid: below titles, its header and a row of units, above totals and notes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

Row = Sequence[str | None]

HEAD_ROWS = 200
SUMMARY = r"(grand total|totals?|sum|mean|average|median|sd|std|stdev|sem)"
UNIT = (
    r"[nuµμmc]?m\^?[23²³]?(?:/s)?|[pnuµμm]?M|[pnuµμm]?g(?:/[uµμm]?[lL])?|[muµμ]?[sV]|k?Hz|%|px|pixels?|rad"
    r"|sec|seconds|min|minutes|h|hrs?|hours|d|days|a\.?u\.?"
)
_UNIT_CELL = re.compile(rf"-|[(\[](?![\d.,]+\)).*[)\]]|{UNIT}")
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?\s*(\d[\d.,'\s]*|[.,]\d+)([eE][-+]?\d+)?(?<!,)")


def name_key(name: str) -> str:
    """What two spellings of one column share: 'Dry Mass' is dry_mass, and µm is um."""
    return re.sub(r"[\s_]+", "_", name.strip().casefold().replace("\N{GREEK SMALL LETTER MU}", "u"))


def loose_key(name: str) -> str:
    """The same without brackets and powers: 'Area (µm²)' is area_um2."""
    return name_key(re.sub(r"[()\[\]]", " ", unicodedata.normalize("NFKC", name).replace("^", "")))


def letters_key(name: str) -> str:
    """The same with letters and digits alone: FSC-A is fsc_a, and 'CD 4' is cd4."""
    return re.sub(r"[\W_]", "", name_key(name))


def header_row(rows: Sequence[Row]) -> int:
    """The first row that fills most of the table's width; titles and notes above it are narrower."""
    counts = [len(row) - row.count(None) for row in rows]
    widest = max(counts, default=0)

    def is_wide(position: int) -> bool:
        count = counts[position]
        names_all_but_an_index = count == widest - 1 and rows[position][0] is None
        return count == widest or names_all_but_an_index or count > max(2, 0.7 * widest)

    start = next(filter(is_wide, range(len(rows))), 0)
    is_too_low = start and counts[start - 1] > 1 and _is_data(rows, start)
    return _above_remarks(rows, start) if is_too_low else start


def is_units(row: Row, below: Row) -> bool:
    """Each cell is a unit or a dash, and stands above a number."""
    pairs = [(cell, value) for cell, value in zip(row, below, strict=True) if cell]
    values = [value for cell, value in pairs if value is not None and (cell != "-" or is_number(value))]
    are_units = all(_UNIT_CELL.fullmatch(cell) for cell, _ in pairs)
    return are_units and bool(values) and all(map(is_number, values))


def with_unit(name: str, unit: str | None) -> str:
    unit = (unit or "").strip("()[]")
    is_news = re.fullmatch(UNIT, unit) and not f"_{loose_key(name)}".endswith(f"_{loose_key(unit)}")
    return f"{name} ({unit})" if is_news else name


def footer_rows(rows: Sequence[Row], lines: Sequence[int]) -> int:
    """How many of the last rows hold totals, or notes that stand apart."""

    def is_footer(position: int) -> bool:
        first, *others = filter(None, rows[position])
        is_summary = (
            bool(re.fullmatch(f"{SUMMARY}:?", first, re.I)) and sum(first in row for row in rows) == 1
        )
        if others:
            return is_summary and all(map(is_number, others))
        is_apart = lines[position] > lines[position - 1] + 1 and " " in first
        is_alone = len(_filled_columns(rows[0])) > 1 and rows[position][0] is not None
        return is_alone and (is_summary or is_apart or first.startswith(("#", "*", "`")))

    return len(list(takewhile(is_footer, range(len(rows) - 1, 0, -1))))


def _is_data(rows: Sequence[Row], position: int) -> bool:
    """It holds a number, or a value that its column has elsewhere too."""
    return any(
        is_number(cell) or sum(row[column] == cell for row in rows) > 1
        for column, cell in enumerate(rows[position])
        if cell is not None
    )


def _above_remarks(rows: Sequence[Row], start: int) -> int:
    """A remark beside one row of a narrow table makes that row the widest, but no header."""
    others = rows[start + 1 :] or rows[:start]
    uses = Counter(column for row in others for column in _filled_columns(row))
    usual = {column for column, count in uses.items() if count > len(others) / 2}
    while start and len(usual) > 1 and usual <= _filled_columns(above := rows[start - 1]):
        if any(cell.endswith(":") or cell.startswith("#") for cell in above if cell):  # a caption
            break
        start -= 1
    return start


def _filled_columns(row: Row) -> set[int]:
    return {position for position, cell in enumerate(row) if cell is not None}


def is_number(cell: str | None) -> bool:
    return cell is not None and _NUMBER.fullmatch(cell) is not None
