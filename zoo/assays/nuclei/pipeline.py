"""``cytozoo analyze nuclei``: from microscope files to counts."""

from pathlib import Path

import polars as pl

from zoo.assays.base import Assay, Batch, Findings, Summary, Tables
from zoo.assays.nuclei.agreement import agreement_metrics, compare_with_truth
from zoo.assays.nuclei.segmenters import checkpoints
from zoo.assays.nuclei.series import SeriesAnalysis
from zoo.assays.nuclei.settings import NucleiSettings
from zoo.errors import UserError
from zoo.io.files import InputFile
from zoo.io.images import IMAGE_SUFFIXES, open_stacks


def analyze(file: InputFile, settings: NucleiSettings, folder: Path) -> Findings:
    parts: list[Findings] = []
    with open_stacks(file.path, settings.axes) as stacks:
        for number in range(1, len(stacks) + 1):
            parts += SeriesAnalysis(file, stacks, number, settings, folder).time_points()
    measured = next((part.tables for part in parts if "nuclei" in part.tables), None)
    if measured is None:
        raise UserError(f"{file.path} has no image to count: {parts[0].tables['counts']['reason'][0]}.")
    return Findings(
        {
            name: pl.concat(
                [table.clear(), *(p.tables[name] for p in parts if name in p.tables)], how="diagonal"
            )
            for name, table in measured.items()
        },
        {name: preview for part in parts for name, preview in part.previews.items()},
        list(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def summarize(batch: Batch[NucleiSettings]) -> Summary:
    tables, settings = _recounted(batch.tables), batch.settings
    counts = tables["counts"]
    if settings.corrected and not counts["corrected"].any():
        raise UserError(
            f"{settings.corrected} holds no file named after an input. Corrected files keep the names "
            "and subfolders that they had in labels/ or rois/."
        )
    overview = counts.select("file", "series", "time", "count")
    if settings.truth is None:
        return Summary(overview, tables)
    agreement, notes = compare_with_truth(counts.drop_nulls("count"), settings.truth)
    overview = overview.join(
        agreement.select(*overview.columns, "truth"), overview.columns, "left", maintain_order="left"
    )
    return Summary(overview, tables | {"agreement": agreement}, notes, agreement_metrics(agreement))


def _recounted(tables: Tables) -> Tables:
    """Gates drop nuclei after their images were counted."""
    place = ["file", "series", "time"]
    is_gated = ~pl.col("kept") & (pl.col("counts_as") > 0)
    gated = (
        tables["nuclei"].filter(is_gated).group_by(place).agg(__count=pl.sum("counts_as"), __rows=pl.len())
    )
    counts = (
        tables["counts"]
        .join(gated, place, "left", maintain_order="left")
        .with_columns(
            pl.col("count") - pl.col("__count").fill_null(0),
            pl.col("dropped") + pl.col("__rows").fill_null(0),
        )
    )
    return {
        "counts": counts.drop("__count", "__rows"),
        "nuclei": tables["nuclei"].with_columns(pl.col("counts_as") * pl.col("kept")),
    }


ASSAY = Assay("Nuclei", NucleiSettings, IMAGE_SUFFIXES, analyze, summarize, checkpoints, reads_stacks=True)
