"""An output folder, read back."""

from functools import cached_property
from pathlib import Path

import polars as pl

from zoo.assays.base import Tables
from zoo.errors import Failure, UserError
from zoo.io.files import RUN_RECORD, run_record
from zoo.io.tables.reading import read_written

SAMPLED_ROWS = 1000


class Results:
    def __init__(self, folder: Path, command: str) -> None:
        self.folder, self._modified = folder, _modified_ns(folder)
        self.record = run_record(folder)
        if self.record.get("command") != command:
            raise UserError(f"{folder} holds other results than those of {command}. Choose another folder.")

    def is_current(self, folder: Path) -> bool:
        return (folder, _modified_ns(folder)) == (self.folder, self._modified)

    @property
    def failed(self) -> dict[str, Failure]:
        return {
            entry["file"]: Failure.from_json(entry["outcome"], entry)
            for entry in self.record["inputs"]
            if entry["outcome"] != "ok"
        }

    @cached_property
    def table_names(self) -> list[str]:
        paths = sorted(self.folder.glob("*.csv"))
        return [path.stem for path in paths if path.name in self.record["files"] and not path.is_symlink()]

    @cached_property
    def tables(self) -> Tables:
        return {name: self.read_table(name) for name in self.table_names}

    def list_columns(self, name: str) -> list[str]:
        """Without reading the rows."""
        return (
            pl.scan_csv(self.folder / f"{name}.csv", infer_schema=False, glob=False).collect_schema().names()
        )

    def read_table(self, name: str) -> pl.DataFrame:
        """Most columns show at once that they hold fractions, which are far quicker to read as such."""
        path = self.folder / f"{name}.csv"
        head = pl.read_csv(path, infer_schema=False, glob=False, n_rows=SAMPLED_ROWS)
        fractions = {text.name: pl.Float64 for text in head if _infer_type(text).dtype == pl.Float64}
        try:
            cells = read_written(path, fractions)
        except pl.exceptions.ComputeError:  # a word further down
            cells = read_written(path)
        return pl.DataFrame([_infer_type(each) if each.dtype == pl.String else each for each in cells])


def number_columns(table: pl.DataFrame) -> list[str]:
    return [column.name for column in table.select(pl.selectors.numeric()) if column.count()]


def _infer_type(text: pl.Series) -> pl.Series:
    """A label such as 01 stays text."""
    if text.name == "kept" or (text.count() and text.is_in(["true", "false"]).all()):
        return text == "true"
    if text.name in ("file", "reason"):
        return text
    numbers = (text.cast(kind, strict=False) for kind in (pl.Int64, pl.Float64))
    column = next((column for column in numbers if column.count() == text.count()), text)
    return (
        text
        if column is text or text.filter(text.str.starts_with("0")).str.contains(r"^0\d").any()
        else column
    )


def _modified_ns(folder: Path) -> int:
    return (folder / RUN_RECORD).stat().st_mtime_ns
