"""``exclude=TABLE``: files, images or wells that the user leaves out, each with a reason."""

import os
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import PureWindowsPath

import polars as pl

from zoo.assays.base import Summary, Tables
from zoo.errors import UserError, listed
from zoo.io.files import PathLike
from zoo.io.tables.reading import Table, name_key, read_table
from zoo.io.tables.sample_sheet import FILE_COLUMNS, match_rows
from zoo.plates.treatments import well_key
from zoo.workflows.batches.gates import drop_rows

REASON = "excluded: "
_ROW = "row to exclude"


@dataclass(frozen=True)
class Exclusion:
    source: str
    """The table and line, for messages."""
    files: list[str] | None
    """None where it holds for every file."""
    cells: Mapping[str, str]
    """What else a row must have, such as a well."""
    reason: str

    def rows(self, table: pl.DataFrame) -> pl.Expr | None:
        """Which rows of ``table`` it means, or None if the table cannot tell."""
        columns = {name_key(column): column for column in table.columns}
        if not self.cells.keys() <= columns.keys():
            return None
        tests = [_equal(table[columns[name]], text) for name, text in self.cells.items()]
        if self.files is not None:
            tests.append(pl.col("file").is_in(self.files))
        return pl.all_horizontal(tests).fill_null(False)


def read_exclusions(path: PathLike | None, files: Sequence[str]) -> list[Exclusion]:
    if path is None:
        return []
    sheet = read_table(path, fits=lambda table: table.find("reason"))
    reason_column, file_column = sheet.require("reason"), sheet.find(*FILE_COLUMNS)
    folded, known = [_folded(os.path.abspath(file)) for file in files], dict[str, list[str]]()  # noqa: PTH100

    def files_named(entry: str, position: int) -> list[str]:
        if entry not in known:
            ending = PureWindowsPath(_folded(entry)).name  # spares most files the slow, exact test
            likely = [file for file, text in zip(files, folded, strict=True) if ending in text]
            line = Table(sheet.path, sheet.cells[position], sheet.lines.slice(position, 1))
            known[entry] = list(
                compress(likely, (row == 0 for row in match_rows(line, str(file_column), likely)))
            )
        return known[entry]

    exclusions = []
    for position, row in enumerate(sheet.cells.iter_rows(named=True)):
        source = f"{sheet.path}, line {sheet.lines[position]}"
        reason, file = row.pop(reason_column), row.pop(file_column) if file_column else None
        cells = {name_key(name): sheet.setting(name)[position] for name, text in row.items() if text}
        if not reason or not (file or cells):
            raise UserError(f"{source}: give a reason, and a file or a column such as well.")
        named = files_named(file, position) if file else None
        exclusions.append(Exclusion(source, named, cells, reason))
    return exclusions


def whole_files(exclusions: Sequence[Exclusion]) -> set[str]:
    """The inputs that need no analysis at all."""
    return {file for exclusion in exclusions if not exclusion.cells for file in exclusion.files or ()}


def apply_exclusions(
    tables: Tables, exclusions: Sequence[Exclusion], summarize: Callable[[Tables], Summary] | None = None
) -> tuple[Tables, list[str]]:
    """Rows are marked where a table has ``kept``, and otherwise leave it. The table `excluded` lists all.

    The user reads the final tables, in which a summary may have named the plates or set the clock. So what
    fits no input's own rows is looked for there.
    """
    if not exclusions:
        return tables, []
    had_rows = any(map(_has_rows, tables.values()))
    tables = {name: table.with_row_index(_ROW) for name, table in tables.items()}
    seen = dict(tables)
    hits = [_exclude(exclusion, tables, seen) for exclusion in exclusions]
    if summarize and not all(hits) and any(map(_has_rows, tables.values())):
        seen |= {
            name: table for name, table in summarize(tables).tables.items() if name in seen and _ROW in table
        }
        hits = [files or _exclude(each, tables, seen) for each, files in zip(exclusions, hits, strict=True)]
    tables = {name: table.drop(_ROW) for name, table in tables.items()}
    entries: list[dict[str, str]] = []
    used, unused = list[Exclusion](), list[Exclusion]()
    for exclusion, files in zip(exclusions, hits, strict=True):
        if files is None:
            raise UserError(
                f"{exclusion.source}: no table has {' with '.join(exclusion.cells)}. "
                "Beside reason, keep only columns of the results."
            )
        entries += [{"file": file, **exclusion.cells, "reason": exclusion.reason} for file in files]
        (used if files else unused).append(exclusion)
    if had_rows and not any(map(_has_rows, tables.values())):
        raise UserError(f"{exclusions[0].source.rpartition(', line')[0]} excludes every input.")
    notes = [f"Nothing fits these exclusions: {listed(each.source for each in unused)}."] if unused else []
    if entries:
        names = ["file", *dict.fromkeys(name for each in exclusions for name in each.cells), "reason"]
        tables["excluded"] = pl.DataFrame(entries, dict.fromkeys(names, pl.String))
        notes.append(f"Excluded by you: {listed(map(_described, used))}.")
    return tables, notes


def _exclude(exclusion: Exclusion, tables: Tables, seen: Tables) -> list[str] | None:
    """Takes from ``tables`` the rows that fit in ``seen``, and gives their files; None if none can tell."""
    fitting = {
        name: table.filter(rows)
        for name, table in seen.items()
        if (rows := exclusion.rows(table)) is not None
    }
    files = [] if exclusion.cells else list(exclusion.files or ())
    for name, meant in fitting.items():
        table, rows = tables[name], pl.col(_ROW).is_in(meant[_ROW].implode())
        tables[name] = (
            drop_rows(table, rows, REASON + exclusion.reason) if "kept" in table else table.filter(~rows)
        )
        files += meant["file"].unique(maintain_order=True).to_list()
    return list(dict.fromkeys(files)) if fitting else None


def _has_rows(table: pl.DataFrame) -> bool:
    if "kept" in table:
        table = table.filter(~pl.col("reason").str.starts_with(REASON).fill_null(False))
    return not table.is_empty()


def _equal(column: pl.Series, text: str) -> pl.Expr:
    if column.dtype.is_numeric():
        return (pl.col(column.name) - pl.lit(text).cast(pl.Float64, strict=False)).abs() < 1e-4  # as printed
    if column.name == "well":
        return well_key(pl.col("well").cast(pl.String)) == well_key(pl.lit(text))
    return pl.col(column.name).cast(pl.String).str.to_lowercase() == text.lower()


def _folded(path: str) -> str:
    return unicodedata.normalize("NFKC", path).casefold()


def _described(exclusion: Exclusion) -> str:
    files = exclusion.files or []
    parts = [*files[: len(files) == 1 or not exclusion.cells], *map(" ".join, exclusion.cells.items())]
    more = f" and {len(files) - 1} more" if len(files) > 1 and not exclusion.cells else ""
    return f"{' '.join(parts)}{more} ({exclusion.reason})"
