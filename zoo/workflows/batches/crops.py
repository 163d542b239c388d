"""The inputs' crops as one store: first for a classifier, and in the end with what is known of each cell."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl
import polars.selectors as cs

from zoo.assays.base import Assay, Tables
from zoo.io.crop_store import COLUMNS, CropStore


def gather_crops(
    by_file: Mapping[str, pl.DataFrame], assay: str, locate: Callable[[str, str], Path]
) -> CropStore:
    """``locate`` gives the path of an input's side file, which may not be in the output folder yet."""
    parts = [
        table.with_columns(
            file=pl.lit(file),
            published=pl.col("crop_file"),
            crop_file=pl.lit(str(locate(file, table["crop_file"][0])) if len(table) else ""),
        )
        for file, table in by_file.items()
    ]
    keys = [name for name in next(iter(by_file.values())).columns if name not in COLUMNS]
    return CropStore(Path(), pl.concat(parts, rechunk=True), assay, keys)


def describe_crops(store: CropStore, tables: Tables, assay: Assay) -> CropStore:
    """The index to publish. Measurements stay in their table, since a profile has hundreds."""
    assert assay.cells is not None
    name = next(name for name in assay.cells.tables if name in tables)
    cells, keys = tables[name], ["file", *store.keys]
    design = cs.by_name("dose", "hours", "cells_seeded", require_all=False)
    place = cs.by_name("x_px", "y_px", "z_plane", require_all=False)
    cells = cells.select((~cs.float() | design | place) - cs.starts_with("_"))
    if parent := assay.schemas[name].parent:  # which alone has a plate map's other columns
        shared = list(assay.schemas[parent].keys)
        more = tables[parent].select(*shared, cs.string() - cs.by_name(cells.columns, require_all=False))
        cells = cells.join(more.unique(shared), shared, "left", maintain_order="left")
    cells = cells.rename({name: f"sample_{name}" for name in COLUMNS if name in cells})
    crops = store.index.with_columns(crop_file="published").drop("published")
    return replace(store, index=cells.join(crops, keys, maintain_order="left"))
