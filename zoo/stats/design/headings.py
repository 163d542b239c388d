"""Names that are written only on the first row of their block, as people do in spreadsheets."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from zoo.errors import listed
from zoo.io.tables.reading import Table
from zoo.stats.design import names
from zoo.stats.design.codes import levels_within, to_codes

LEAST_EMPTY = 0.4


def fill_headings(table: Table, label: str | None, measured: Collection[str], notes: list[str]) -> Table:
    """``table`` with such names on every row. The label and the ``measured`` columns stay as they are."""
    spared = {table.find(name) for name in [label, *measured] if name}
    sparse = [
        column
        for column in table.cells
        if column.null_count() >= LEAST_EMPTY * len(table) and column.name not in spared
    ]
    if not sparse:
        return table
    labels = table.labels(label).forward_fill() if label and table.find(label) else None
    headings = [column for column in sparse if _heads_blocks(column, labels)]
    if not headings:
        return table
    columns = listed(column.name for column in headings)
    notes.append(f"{table.path.name}: an empty cell of {columns} is read as the one above it.")
    return replace(table, cells=table.cells.with_columns(column.forward_fill() for column in headings))


def _heads_blocks(column: pl.Series, labels: pl.Series | None) -> bool:
    """Blocks begin with the table, and each holds one class or each several. Stray remarks do neither."""
    if column[0] is None or column.drop_nulls().n_unique() < 2 or names.is_record(column.name):
        return False
    blocks = column.is_not_null().cum_sum().to_numpy().astype(np.int64) - 1
    if np.median(np.bincount(blocks)) < 2:
        return False
    if labels is None or names.is_identifier(column.name):
        return True
    is_mixed = levels_within(to_codes(labels), blocks) > 1
    return bool(not is_mixed.any() or (is_mixed.all() and column.drop_nulls().is_unique().all()))
