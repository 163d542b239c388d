"""Where the table lies in a grid: below titles, its header and a row of units, above totals and notes."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import takewhile

Row = Sequence[str | None]

HEAD_ROWS = 200
SUMMARY = r"(grand total|totals?|sum|mean|average|median|sd|std|stdev|sem)"
UNIT = (
    r"[nuµμmc]?m\^?[23²³]?(?:/s)?|[pnuµμm]?M|[pnuµμm]?g(?:/[uµμm]?[lL])?|[muµμ]?[sV]|k?Hz|%|px|pixels?|rad"
    r"|sec|seconds|min|minutes|h|hrs?|hours|d|days|a\.?u\.?"
)
_UNIT_CELL = re.compile(rf"-|[(\[].*[)\]]|{UNIT}")
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?[\d.,'\s]*\d([eE][-+]?\d+)?")


def name_key(name: str) -> str:
    """What two spellings of one column share: 'Dry Mass' is dry_mass, and µm is um."""
    return re.sub(r"[\s_]+", "_", name.strip().casefold().replace("\N{GREEK SMALL LETTER MU}", "u"))


def loose_key(name: str) -> str:
    """The same without brackets and powers: 'Area (µm²)' is area_um2."""
    return name_key(re.sub(r"[()\[\]]", " ", unicodedata.normalize("NFKC", name).replace("^", "")))


def header_row(rows: Sequence[Row]) -> int:
    """The first row that fills most of the table's width; titles and notes above it are narrower."""
    filled = [_filled(row) for row in rows]
    widest = max(map(len, filled), default=0)

    def is_wide(position: int) -> bool:
        count = len(filled[position])
        names_all_but_an_index = count == widest - 1 and rows[position][0] is None
        return count == widest or names_all_but_an_index or count > max(2, 0.7 * widest)

    start = next(filter(is_wide, range(len(rows))), 0)
    # A remark beside one row of a narrow table makes that row the widest, but no header.
    others = filled[start + 1 :] or filled[:start]
    usual = (
        {at for at in filled[start] if sum(at in other for other in others) > len(others) / 2}
        if rows
        else set()
    )
    while start and len(usual) > 1 and usual <= filled[start - 1] and not _is_caption(rows[start - 1]):
        start -= 1
    return start


def is_units(row: Row, below: Row) -> bool:
    """Each cell is a unit or a dash, and stands above a number."""
    pairs = [(cell, value) for cell, value in zip(row, below, strict=True) if cell]
    return (
        all(_UNIT_CELL.fullmatch(cell) for cell, _ in pairs)
        and any(_is_number(value) for _, value in pairs)
        and all(cell == "-" or value is None or _is_number(value) for cell, value in pairs)
    )


def with_unit(name: str, unit: str | None) -> str:
    unit = (unit or "").strip("()[]")
    is_news = re.fullmatch(UNIT, unit) and not f"_{loose_key(name)}".endswith(f"_{loose_key(unit)}")
    return f"{name} ({unit})" if is_news else name


def footer_rows(rows: Sequence[Row], lines: Sequence[int]) -> int:
    """How many of the last rows hold totals, or notes that stand apart."""

    def is_footer(position: int) -> bool:
        first, *others = filter(None, rows[position])
        if others:
            is_unique = sum(first in row for row in rows) == 1
            return (
                is_unique and bool(re.fullmatch(f"{SUMMARY}:?", first, re.I)) and all(map(_is_number, others))
            )
        is_apart = lines[position] > lines[position - 1] + 1 and " " in first
        is_alone = len(_filled(rows[0])) > 1 and rows[position][0] is not None
        return is_alone and (is_apart or bool(re.match(f"[#*`]|{SUMMARY}:?$", first, re.I)))

    return len(list(takewhile(is_footer, range(len(rows) - 1, 0, -1))))


def _filled(row: Row) -> set[int]:
    return {position for position, cell in enumerate(row) if cell is not None}


def _is_caption(row: Row) -> bool:
    return any(cell.endswith(":") or cell.startswith("#") for cell in row if cell)


def _is_number(cell: str | None) -> bool:
    return cell is not None and _NUMBER.fullmatch(cell) is not None
