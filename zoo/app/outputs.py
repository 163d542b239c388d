"""What an experiment's folder holds: its files, and the images that were flagged."""

import os
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from zoo.assays.base import Tables
from zoo.io.files import natural_order

FLAGS = "flags"
PLACE = ("file", "plate", "well", "field", "series", "time", "hours", "frame")


def list_files(folder: Path) -> pl.DataFrame:
    """Each file's ``name`` below the folder, and ``size_kb``. Nothing hidden, and no link to elsewhere."""

    def walk(place: str, prefix: str) -> Iterator[tuple[str, float]]:
        with os.scandir(place) as scan:
            entries = [entry for entry in scan if not entry.name.startswith(".") and entry.name.isprintable()]
        for entry in sorted(entries, key=lambda entry: (entry.is_dir(), natural_order(entry.name))):
            if entry.is_dir(follow_symlinks=False):
                yield from walk(entry.path, f"{prefix}{entry.name}/")
            elif entry.is_file(follow_symlinks=False):
                yield prefix + entry.name, entry.stat().st_size / 1000

    return pl.DataFrame(list(walk(str(folder), "")), {"name": pl.String, "size_kb": pl.Float64}, orient="row")


def write_archive(folder: Path, names: Iterable[str], archive: Path) -> Path:
    with zipfile.ZipFile(archive, "w", strict_timestamps=False) as packed:
        for name in names:
            packed.write(folder / name, name)
    return archive


def list_flagged(tables: Tables) -> pl.DataFrame:
    """The flagged rows of the table that has the most images."""
    flaggable = [table for table in tables.values() if {"file", FLAGS} <= set(table.columns)]
    if not flaggable:
        return pl.DataFrame()
    rows = max(flaggable, key=len).drop_nulls(FLAGS)
    place = [name for name in PLACE if name in rows and rows[name].count()]
    return rows.select(*place, FLAGS, pl.exclude(*place, FLAGS))
