"""The columns of a table that say whose each row is, carried through to its predictions."""

import re

import polars as pl

from zoo.io.tables.numbers import parse_numbers
from zoo.io.tables.reading import Table, name_key
from zoo.processing.encoders.base import TableEncoder
from zoo.processing.samples import Samples

_CARRIED = "_key:"
"""Until the predictions are complete, so that a column such as ``cell`` or ``hours`` changes none."""
_PLACE = re.compile(r"(time|hours?|dose|[xyz])(_.*)?")
_OF_MANY_ROWS = ("plate", "well", "field", "day", "replicate", "run", "label", "dose", "track", "track_id")
_SAMPLED_ROWS = 1000


def attach_keys(samples: Samples, table: Table, encoder: TableEncoder) -> Samples:
    """With all columns of each sample's first row but its measurements."""
    used = {table.find(name) for name in (*encoder.array_columns(), "kept", "reason")}
    used |= {table.find(name) for name in samples.info.columns if name not in ("sample", "row", "cell")}
    are_rows, rows = len(samples) == len(table), samples.info["row"] - 1
    keys = [name for name in table.columns if name not in used and _is_key(table, name, are_rows)]
    columns = [
        table.text(name).gather(rows).alias(_CARRIED + ("file" if name == table.find("file") else name))
        for name in keys
    ]
    return samples.with_info(samples.info.with_columns(columns))


def restore_keys(predictions: pl.DataFrame) -> pl.DataFrame:
    """The keys under their own names, after ``file``. One whose name is taken becomes table_NAME.

    A table's own ``file`` takes the place of the table's path, which becomes ``table``.
    """
    if (own_file := f"{_CARRIED}file") in predictions:
        predictions = predictions.select(
            pl.coalesce(own_file, "file").alias("file"),
            pl.col("file").alias("table"),
            pl.exclude("file", own_file),
        )
    ours = [column for column in predictions if not column.name.startswith(_CARRIED)]
    keys: list[pl.Series] = []
    for column in (column for column in predictions if column.name.startswith(_CARRIED)):
        name = column.name.removeprefix(_CARRIED)
        while name in {own.name for own in (*ours, *keys)}:
            name = f"table_{name}"
        whole = column.cast(pl.Int64, strict=False)
        keys.append((whole if whole.cast(pl.String).equals(column) else column).alias(name))
    return pl.DataFrame([ours[0], *keys, *ours[1:]])


def _is_key(table: Table, name: str, are_rows: bool) -> bool:
    """Where a sample has many rows, such as a track's frames, other numbers may differ between them."""
    if not table.is_numeric(name):
        return bool(table.text(name).count()) and (are_rows or name_key(name) != "flags")
    if not are_rows:
        return name_key(name) in _OF_MANY_ROWS
    cells = table.text(name).drop_nulls().head(_SAMPLED_ROWS)
    has_fractions = (parse_numbers(cells.str.replace(",", "."), ".") % 1 != 0).any()
    return bool(_PLACE.fullmatch(name_key(name))) or not has_fractions or cells.n_unique() <= len(cells) / 2
