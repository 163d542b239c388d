"""What is known of each file: its label, replicate, day and own settings, from a sheet or from folders."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import takewhile
from pathlib import Path

import polars as pl

from zoo.errors import UserError, listed
from zoo.io.files import InputFile, PathLike
from zoo.io.tables.numbers import without_blanks
from zoo.io.tables.reading import Table, name_key, read_table

FILE_COLUMNS = ("file", "filename", "file_name", "path", "image", "folder")
DESIGN_COLUMNS = ("label", "replicate", "day", "run", "well", "field")
Parts = tuple[str, ...]


@dataclass(frozen=True)
class SampleTable:
    table: pl.DataFrame
    """A row of text for each file, in the files' order, beginning with ``file``."""
    notes: list[str] = field(default_factory=list)


def describe_samples(
    files: Sequence[InputFile], sheet: PathLike | None = None, settings: Collection[str] = ()
) -> SampleTable:
    """Folders give the labels unless the sheet does. The sheet may have columns for ``settings``."""
    from_folders = labels_from_folders(files)
    if sheet is None:
        return SampleTable(from_folders)
    samples = read_sample_sheet(sheet, [str(file.path) for file in files], settings)
    if "label" in samples.table.columns:
        return samples
    return SampleTable(from_folders.with_columns(samples.table.get_columns()), samples.notes)


def labels_from_folders(files: Sequence[InputFile]) -> pl.DataFrame:
    """``label`` and ``run`` from LABEL/file or LABEL/RUN/file, below the folder that the inputs share."""
    paths = [_absolute_path(file.path).parts for file in files]
    roots = [path[: -len(file.relative.parts)] for path, file in zip(paths, files, strict=True)]
    shared = shared_parts(roots)
    folders = [path[shared : -1 - file.own_folders] for path, file in zip(paths, files, strict=True)]
    columns: dict[str, list[str | None]] = {"file": [str(file.path) for file in files]}
    if any(folders):
        columns["label"] = [names[0] if names else None for names in folders]
    if any(names[1:] for names in folders):
        # Among runs, a file that lies beside them is a run of its own.
        columns["run"] = ["/".join(names[1:]) or path[-1] for names, path in zip(folders, paths, strict=True)]
    return pl.DataFrame(columns)


def read_sample_sheet(path: PathLike, files: Sequence[str], settings: Collection[str] = ()) -> SampleTable:
    """The sheet's row for each of ``files``. A row names a file, or a folder and so all files below it."""
    sheet = read_table(path, fits=names_files)
    if (file_column := sheet.find(*FILE_COLUMNS)) is None:
        raise UserError(
            f"{sheet.path} needs a column 'file' with the files' names. It has {listed(sheet.columns)}."
        )
    rows = match_rows(sheet, file_column, files)
    if all(row is None for row in rows):
        raise UserError(
            f"{sheet.path} names none of the files. It lists {listed(sheet.text(file_column), most=2)}; "
            f"the files are {listed(files, most=2)}. Correct its column '{file_column}'."
        )
    ours = {column: name for name in (*DESIGN_COLUMNS, *settings) if (column := sheet.find(name))}
    columns = [
        _column(sheet, column, ours.get(column), settings)
        .gather(pl.Series(rows, dtype=pl.UInt32))
        .alias(ours.get(column, column))
        for column in sheet.columns
        if column != file_column
    ]
    notes = [
        f"{sheet.path}: the column '{column}' sets nothing. To make it a setting, name it {close[0]}."
        for column in sheet.columns
        if column not in ours and (close := get_close_matches(name_key(column), settings, cutoff=0.8))
    ]
    if absent := [file for file, row in zip(files, rows, strict=True) if row is None]:
        notes.append(f"{sheet.path} has no row for {listed(absent)}, so its columns are empty there.")
    if unused := sorted(set(range(len(sheet))) - set(rows)):
        notes.append(f"{sheet.path}: no file goes with line {listed(sheet.lines.gather(unused))}.")
    return SampleTable(pl.DataFrame([pl.Series("file", files), *columns]), notes)


def names_files(table: Table) -> bool:
    return table.find(*FILE_COLUMNS) is not None


def _column(sheet: Table, column: str, role: str | None, settings: Collection[str]) -> pl.Series:
    if role in settings:
        cells = sheet.setting(column)
        return without_blanks(cells) if sheet.is_numeric(column) else cells
    return sheet.labels(column) if role else sheet.text(column)


def with_samples(table: pl.DataFrame, samples: pl.DataFrame) -> pl.DataFrame:
    """``table`` with the sample's columns after ``file``. One whose name is taken becomes sample_NAME."""
    samples = samples.rename({name: f"sample_{name}" for name in samples.columns[1:] if name in table})
    joined = table.join(samples, on="file", how="left", maintain_order="left") if samples.width > 1 else table
    return joined.select(pl.selectors.by_name(samples.columns), ~pl.selectors.by_name(samples.columns))


def match_rows(sheet: Table, file_column: str, files: Sequence[str]) -> list[int | None]:
    """For each file, the row that names it most exactly."""
    entries = sheet.text(file_column).to_list()
    contents = sheet.cells.with_columns(pl.lit(None).alias(file_column)).rows()
    row_of: dict[Parts, int] = {}
    for row, entry in enumerate(entries):
        if entry is None:
            continue
        name = entry.replace("\\", "/")
        first = row_of.setdefault(
            _parts(_absolute_path(sheet.path.parent / name) if "../" in name else name), row
        )
        if contents[first] != contents[row]:
            lines = f"lines {sheet.lines[first]} and {sheet.lines[row]}"
            raise UserError(f"{sheet.path}, {lines}: both name {entry}. Remove one, or add their folders.")

    rows: list[int | None] = []
    named: dict[int, set[Parts]] = defaultdict(set)
    for file in files:
        matches = ((row_of[name], place) for name, place in _names(file) if name in row_of)
        if match := next(matches, None):
            named[match[0]].add(match[1])
        rows.append(match[0] if match else None)
    for row, places in named.items():
        if len(places) > 1:
            rivals = listed(sorted("/".join(place[shared_parts(places) :]) for place in places))
            raise UserError(
                f"{sheet.path}, line {sheet.lines[row]}: '{entries[row]}' could be any of {rivals}. "
                "Give each a row, with its folder."
            )
    return rows


def _names(file: str) -> Iterator[tuple[Parts, Parts]]:
    """The ways to name a file or a folder above it, the most exact first, each with what it means."""
    path = _absolute_path(Path(file.replace("\\", "/")))
    whole, bare = _parts(path), _parts(path.parent / path.stem)
    for start in range(len(whole)):
        yield whole[start:], whole
        yield bare[start:], bare
    for end in reversed(range(1, len(whole))):
        for start in range(end):
            yield whole[start:end], whole[:end]


def _parts(path: str | Path) -> Parts:
    # macOS stores an accent apart from its letter, and a spreadsheet does not.
    return Path(unicodedata.normalize("NFKC", str(path)).casefold()).parts


def shared_parts(paths: Collection[Parts]) -> int:
    """How many leading parts all paths have in common. Paths on two drives have none."""
    return len(list(takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False))))


def _absolute_path(path: Path) -> Path:
    """Without ``..``, and with links left as they are: a link's own folder is its label."""
    return Path(os.path.normpath(path.absolute()))
