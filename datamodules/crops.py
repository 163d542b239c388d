"""The crops of an analysis as labelled samples."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from zoo.datamodules.cell_labels import CellIndex, read_cell_labels
from zoo.datamodules.groups import IDENTIFIER, LEVELS
from zoo.datamodules.sheets import find_identifiers
from zoo.errors import UserError, listed, nearest
from zoo.io.crop_store import COLUMNS, CropStore
from zoo.processing.crop_samples import crop_samples
from zoo.processing.encoders.base import as_table
from zoo.processing.encoders.images import ImageEncoder
from zoo.processing.samples import Samples

FITTING_SHARE = 0.95
"""Of the crops, into the field of view. The others lose their margins."""
_OWN = (*COLUMNS, "file", "kept", "reason", "flags", "prediction", "why_unclassified", "segmenter")


def survey_crops(store: CropStore) -> tuple[int, dict[str, Any]]:
    """The side that suits the kept crops, and what an ``ImageEncoder`` records of most of them."""
    index = store.filter("kept").index
    if index.is_empty():
        raise UserError(f"{store.folder} has no crop of a kept cell. Its tables' column reason says why.")
    usual = index.group_by("crop_channels", "crop_pixel_um", maintain_order=True).len()
    names, pixel_um, _ = usual.row(int(usual["len"].to_numpy().argmax()))
    sides = index["crop_side_px"] * (index["crop_pixel_um"] / (pixel_um or np.nan)).fill_nan(1).fill_null(1)
    side = 2 * round(float(np.quantile(sides.to_numpy(), FITTING_SHARE)) / 2)
    return side, {"assay": store.assay, "channel_names": names, "pixel_size_um": pixel_um}


def label_crops(
    store: CropStore, columns: Sequence[str], table: str | None, notes: list[str]
) -> tuple[CropStore, pl.Series]:
    """The kept cells that have a label, and the labels: ``columns`` of ``table``, or else of the index."""
    cells = CellIndex(store.folder, store.index, store.keys)
    found = read_cell_labels(table, columns[0], cells, notes) if table else _take_labels(store, columns)
    is_kept = store.index["kept"]
    if not (is_used := is_kept & found.is_not_null()).any():
        raise UserError(f"{store.folder}: none of the kept cells has a label in {table or listed(columns)}.")
    if dropped := (~is_kept & found.is_not_null()).sum():
        notes.append(f"The {dropped:,} labelled cells that are not kept are left out.")
    if not is_used.equals(is_kept):
        notes.append(f"{is_used.sum():,} of the {is_kept.sum():,} kept cells have a label, and are used.")
    return store.filter(is_used), found.filter(is_used).alias("label")


def read_crops(
    store: CropStore, labels: pl.Series, encoder: ImageEncoder, group: str | None, spent: Sequence[str]
) -> Samples:
    """With the columns that could group them. The labels came from the ``spent`` ones."""
    samples, index = crop_samples(store, encoder), store.index
    levels = index.select(cs.by_name(LEVELS, require_all=False).cast(pl.String), recording="file")
    if "series" in store.keys and index["series"].n_unique() > 1:  # a file holds several fields
        levels = levels.with_columns(field=index["file"] + " " + index["series"].cast(pl.String))
    passed_over = (*_OWN, *LEVELS, "label", *spent, *_find_mixed_treatments(index, labels))
    others = index.select("file", cs.string() - cs.by_name(*passed_over, require_all=False))
    if group == "auto":
        columns = find_identifiers(as_table(others), labels, group)
        if "plate" in index and index["plate"].n_unique() > 1:
            levels = levels.with_columns(index["plate"].alias(f"{IDENTIFIER}plate"))
    else:
        columns = [index[group].cast(pl.String)] if group and group in index else []
    info = samples.info.with_columns(*levels, labels).with_columns(columns)
    return replace(samples, info=info)


def _find_mixed_treatments(index: pl.DataFrame, labels: pl.Series) -> list[str]:
    """A treatment whose cells are of several classes is no unit: its wells are.

    Compounds within a class, as of one mechanism of action, are units.
    """
    names = [name for name in ("treatment", "role") if name in index]
    return [name for name in names if pl.DataFrame([index[name], labels]).n_unique() > index[name].n_unique()]


def _take_labels(store: CropStore, wanted: Sequence[str]) -> pl.Series:
    """A column. One population gives NAME and not_NAME; several give the one that a cell alone is in."""
    table = as_table(store.index.head(0).drop(*COLUMNS))
    for name in wanted:
        if table.find(name) is None:
            hint = "" if name == "label" else f" {nearest(name, table.columns)}"
            raise UserError(
                f"The crops of {store.folder} have no {name}.{hint}",
                setting=("data.label", "data.label_table"),
                remedy="Give data.label_table=TABLE with the cells' ids, or data.label= with a column of the "
                "sample sheet or plate map, or with a population. Or analyse files in LABEL/ folders.",
            )
    columns = store.index.select(map(table.require, wanted))
    if not all(column.dtype == pl.Boolean for column in columns):
        if columns.width > 1:
            raise UserError(f"data.label: {listed(wanted)} are not all populations.", setting="data.label")
        return columns.to_series().cast(pl.String)
    names = [pl.when(name).then(pl.lit(name)) for name in columns.columns]
    if len(names) == 1:
        return columns.select(
            names[0].when(~pl.first()).then(pl.lit(f"not_{columns.columns[0]}"))
        ).to_series()
    return columns.select(pl.when(pl.sum_horizontal(pl.all()) == 1).then(pl.coalesce(names))).to_series()
