"""What is known of each embedded cell: from its folders, the sample sheet or the crops' index."""

from collections.abc import Sequence

import polars as pl

from zoo.datamodules.sheets import find_sample_sheet
from zoo.io.crop_store import COLUMNS, INDEX, CropStore
from zoo.io.files import InputFile, PathLike
from zoo.io.tables.sample_sheet import describe_samples, read_sample_sheet, with_samples
from zoo.processing.samples import Samples


def add_index_columns(file: InputFile, samples: Samples) -> Samples:
    """With what an analysis knows of each cell, if the file is the index of its crops."""
    if file.path.name != INDEX or (store := CropStore.at(file.path)) is None:
        return samples
    known = store.index.drop(*COLUMNS, "kept", *samples.info.columns, strict=False)
    return samples.with_info(samples.info.hstack(known))


def add_sample_columns(
    cells: pl.DataFrame,
    files: list[InputFile],
    inputs: Sequence[PathLike],
    sheet: str | None,
    notes: list[str],
) -> pl.DataFrame:
    """With the folders' labels, and the columns of ``sheet`` or of one that lies in the input folder."""
    names = cells["file"].unique(maintain_order=True).to_list()
    if any(file.path.name == INDEX for file in files):  # whose folders are the analysis's, and no labels
        described = read_sample_sheet(sheet, names) if sheet else None
    else:
        if sheet is None and len(inputs) == 1 and (found := find_sample_sheet(str(inputs[0]), names)):
            notes.append(f"{(sheet := str(found.path))} is taken as the sample sheet.")
        described = describe_samples(files, sheet)
    if described is None:
        return cells
    notes += described.notes
    return with_samples(cells, described.table)
