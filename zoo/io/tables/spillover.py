"""Spillover matrices, as cytometers store them in FCS keywords and as FlowJo and people save them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np
import polars as pl

from zoo.errors import UserError
from zoo.io.damage import report_damage
from zoo.io.files import PathLike, require_path
from zoo.io.tables.delimited import read_delimited
from zoo.io.tables.fcs import is_fcs, read_data_sets
from zoo.io.tables.layout import is_number, letters_key
from zoo.io.tables.numbers import decimal_mark, parse_numbers
from zoo.io.tables.reading import is_workbook
from zoo.io.text import decode_text

AUTO = "auto"
COMPENSATED_NAME = re.compile(r"(?:FJ)?Comp[-_](.+)|<(.+)>", re.IGNORECASE)
"""How FlowJo and flowCore name a parameter that they have compensated."""
_KEYWORDS = ("spillover", "spill", "comp")
_MOST_BYTES = 4_000_000
_WORST_CONDITION = 1e4
"""Beyond it, rounding the shares to four digits would decide the result."""
_LARGEST_SHARE = 3
"""A table with a larger one must be in percent, where it cannot be mistaken."""
_LAYOUT = (
    "Save it with a header of detectors and a row for each one's dye, in percent with 100 on the diagonal."
)


@dataclass(frozen=True)
class Spillover:
    detectors: Sequence[str]
    """Empty where the keyword names none."""
    matrix: np.ndarray
    """The share of each row's dye that each column's detector sees."""

    def __post_init__(self) -> None:
        if not np.isfinite(self.matrix).all():
            raise ValueError("it has a gap")
        if np.linalg.cond(self.matrix) > _WORST_CONDITION:
            raise ValueError("it has no inverse that can be trusted, as when two dyes' rows are alike")

    @property
    def is_mixed(self) -> np.ndarray:
        """Which detectors give or take any spillover."""
        differs = self.matrix != np.eye(len(self.matrix))
        return differs.any(axis=0) | differs.any(axis=1)

    def mirrors(self, other: "Spillover") -> bool:
        """Whether it is far nearer to the other's transpose than to the other."""
        if sorted(self.detectors) != sorted(other.detectors) or not self.detectors:
            return False
        order = [other.detectors.index(name) for name in self.detectors]
        own = other.matrix[np.ix_(order, order)]
        return bool(2 * abs(self.matrix - own.T).sum() < abs(self.matrix - own).sum())


def strip_compensated(name: str) -> str:
    return found[1] or found[2] if (found := COMPENSATED_NAME.fullmatch(name)) else name


def find_spillover(keywords: Mapping[str, str]) -> Spillover | None:
    """The matrix that is yet to be applied. One that is not understood raises ValueError."""
    for key in filter(keywords.get, _KEYWORDS):
        names, matrix = _parse_keyword(keywords[key])
        if matrix.size and not (key == "comp" and _was_subtracted(names, matrix)):
            return Spillover(names, matrix / 100 if (matrix.diagonal() == 100).all() else matrix)
    return None


def is_compensated_by_instrument(keywords: Mapping[str, str]) -> bool:
    """As FCS 2.0 says in $DFCiTOj, and FCS 3.0 in $COMP."""
    shares = [value for key, value in keywords.items() if re.fullmatch(r"dfc\d+to\d+", key)]
    return any(re.search("[1-9]", share) for share in shares) or bool(
        re.fullmatch(r"\d+,[-+\d.,\s]*-[\d.]*[1-9][-+\d.,\s]*", keywords.get("comp", ""))
    )


def read_spillover(path: PathLike) -> Spillover:
    """From a table, FlowJo's .mtx, a line as in $SPILLOVER, or another FCS file."""
    path = require_path(path)
    try:
        if is_fcs(path):
            if (found := find_spillover(read_data_sets(path)[0].keywords)) and found.detectors:
                return found
            raise ValueError("it names none")
        if path.is_dir() or path.stat().st_size > _MOST_BYTES:
            raise ValueError("it is a folder, or far too large")
        with report_damage(path, "a table"):
            text = "" if is_workbook(path) else decode_text(path.read_bytes()).strip()
        if "spilloverMatrix" in text:
            names, matrix = _parse_gating_ml(text)
        elif len(text.splitlines()) == 1 and re.match(r"\d+,", text):
            names, matrix = _parse_keyword(text)
        else:
            names, matrix = _find_in_grid(path)
        return _check_diagonal(names, matrix)
    except ValueError as error:
        message = f"{path} is not understood as a spillover matrix: {error}."
        raise UserError(message, setting="compensation", remedy=_LAYOUT) from None


def _check_diagonal(names: list[str], matrix: np.ndarray) -> Spillover:
    """An inverse, or a matrix whose rows are in another order, has other numbers there."""
    unit = next((unit for unit in (1, 100) if np.allclose(matrix.diagonal(), unit, rtol=1e-4)), None)
    if unit is None or not names:
        raise ValueError("its diagonal is neither 1 nor 100" if names else "it names no detectors")
    if matrix.sum() < matrix.trace():
        raise ValueError("its spillover is mostly negative, as that of an inverted matrix is")
    # FlowJo writes "DETECTOR :: MARKER", and FlowKit begins its header with #.
    detectors = [strip_compensated(name.partition("::")[0].lstrip("#").strip()) for name in names]
    if len(set(detectors)) < len(detectors):
        raise ValueError("it names a detector twice")
    return Spillover(detectors, matrix / unit)


def _parse_keyword(text: str) -> tuple[list[str], np.ndarray]:
    count, *fields = (field.strip() for field in text.strip(", ").split(","))
    size = int(count) if count.isdecimal() else -1
    if size < 0 or len(fields) not in (size**2, size + size**2):
        raise ValueError("its numbers do not fill a square")
    names = fields[: len(fields) - size**2]
    return names, np.array(fields[len(names) :], float).reshape(size, size)


def _was_subtracted(names: list[str], matrix: np.ndarray) -> bool:
    """The standard's $COMP records what the electronics took off. Some makers put the spillover there."""
    return not matrix.diagonal().all() or (not names and matrix.sum() < matrix.trace())


def _parse_gating_ml(text: str) -> tuple[list[str], np.ndarray]:
    """FlowJo does not declare its namespaces, so XML parsers refuse its file."""
    from html import unescape

    rows: dict[str, dict[str, float]] = {}
    for tag, attributes in re.findall(r"<transforms:(spillover|coefficient)\s([^<>]*)>", text):
        given = {
            key: unescape(value) for key, value in re.findall(r'\b(parameter|value)="([^"]*)"', attributes)
        }
        if tag == "spillover":
            if (name := given.get("parameter", "")) in rows:
                raise ValueError("it holds several")
            rows[name] = {}
        elif rows:
            rows[name][given.get("parameter", "")] = float(given.get("value", "nan"))
    if not rows or any(row.keys() != rows.keys() for row in rows.values()):
        raise ValueError("it is not square. Unmix a spectral experiment before you export it")
    return list(rows), np.array([[row[name] for name in rows] for row in rows.values()])


def _is_beyond_shares(matrix: np.ndarray) -> bool:
    """A detector's gain can lift a share above 1, but then lowers the share that spills back."""
    spills = matrix - np.eye(len(matrix))
    return bool(spills.max() > _LARGEST_SHARE or (spills * spills.T).max() > 1)


def _find_in_grid(path: Path) -> tuple[list[str], np.ndarray]:
    """The first square of numbers below a row of names. Its rows may be named too, and in any order."""
    if is_workbook(path):
        from zoo.io.tables.workbook import read_sheets

        with report_damage(path, "a table"):
            grids, separator = [grid for _, grid in read_sheets(path)], ","
    else:
        grid, separator = read_delimited(path)
        grids = [grid]
    for grid in grids:
        cells = grid.select(pl.all().str.strip_chars(" \t\xa0%").replace("", None))
        rows, mark = [row for row in cells.rows() if any(row)], decimal_mark(cells, separator) or "."
        for at, header in enumerate(rows[:-1]):
            named = [place for place, name in enumerate(header) if name and not is_number(name)]
            columns = [place for place in named if is_number(rows[at + 1][place] or "-")]
            body = list(takewhile(lambda row: any(is_number(row[i] or "-") for i in columns), rows[at + 1 :]))  # noqa: B023
            if len(body) == len(columns) > 1:
                names = [header[place] for place in columns]
                labels = [
                    letters_key("".join(cell for cell in row if cell and not is_number(cell))) for row in body
                ]
                if sorted(labels) == sorted(map(letters_key, names)):
                    body = [body[labels.index(letters_key(name))] for name in names]
                values = pl.Series([row[place] for row in body for place in columns], dtype=pl.String)
                matrix = parse_numbers(values, mark).to_numpy().reshape(len(names), -1)
                has_percent = any(column.str.contains(r"\d\s*%\s*$").any() for column in grid)
                if (matrix.diagonal() == 1).all() and (has_percent or _is_beyond_shares(matrix)):
                    raise ValueError("it has 1 on its diagonal, but the rest looks like percent")
                return names, matrix
    raise ValueError("it has no square of numbers, without gaps or text, below a row of names")
