"""``cytozoo analyze nuclei``: from microscope files to counts."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from zoo.assays.base import Assay, Batch, Cells, Dataset, Findings, Summary, TableSchema
from zoo.assays.checkpoints import hashes
from zoo.assays.classifying import classify_cells, summarize_classes
from zoo.assays.nuclei.agreement import agreement_metrics, compare_with_truth
from zoo.assays.nuclei.crops import FEATURES, NUCLEUS, describe_nuclei
from zoo.assays.nuclei.illumination import correct_illumination
from zoo.assays.nuclei.plate import IMAGE, lay_out_plates
from zoo.assays.nuclei.profiles import tabulate_profiles
from zoo.assays.nuclei.segmenters import checkpoints
from zoo.assays.nuclei.series import SeriesAnalysis
from zoo.assays.nuclei.settings import NucleiSettings
from zoo.assays.nuclei.wells import summarize_wells
from zoo.errors import UserError
from zoo.io.crop_store import CropWriter
from zoo.io.files import InputFile
from zoo.io.images import IMAGE_SUFFIXES, open_stacks
from zoo.processing.quality.flags import describe_flags


def analyze(file: InputFile, settings: NucleiSettings, folder: Path) -> Findings:
    parts: list[Findings] = []
    crops = CropWriter(folder, file.stem, NUCLEUS) if settings.crops else None
    with open_stacks(file, settings.axes) as stacks:
        for number in range(1, len(stacks) + 1):
            parts += SeriesAnalysis(file, stacks, number, settings, folder).time_points(crops)
    measured = next((part.tables for part in parts if "nuclei" in part.tables), None)
    if measured is None:
        raise UserError(f"{file.path} has no image to count: {parts[0].tables['counts']['reason'][0]}.")
    return Findings(
        {
            name: pl.concat(
                [table.clear(), *(p.tables[name] for p in parts if name in p.tables)], how="diagonal"
            )
            for name, table in measured.items()
        }
        | (crops.tables if crops else {}),
        {name: preview for part in parts for name, preview in part.previews.items()},
        list(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def derive(batch: Batch[NucleiSettings]) -> Findings:
    plates = lay_out_plates(batch)
    tables, notes = {**batch.tables, **plates.tables}, plates.notes
    if plates.tables and batch.settings.correct_illumination:
        corrected = correct_illumination(tables["counts"], tables["nuclei"])
        tables, notes = tables | corrected.tables, [*notes, *corrected.notes]
    classified = classify_cells(batch, "nuclei", tables["nuclei"])
    return Findings(tables | classified.tables, notes=[*notes, *classified.notes])


def summarize(batch: Batch[NucleiSettings]) -> Summary:
    settings, nuclei = (
        batch.settings,
        batch.tables["nuclei"].with_columns(pl.col("counts_as") * pl.col("kept")),
    )
    totals = nuclei.group_by(IMAGE).agg(
        count=pl.sum("counts_as"), dropped=(~pl.col("kept")).sum().cast(pl.Int64)
    )
    counts = batch.tables["counts"].update(totals, on=IMAGE)
    tables = {"counts": counts, "nuclei": nuclei}
    if settings.corrected and not counts["corrected"].any():
        raise UserError(
            f"{settings.corrected} holds no file named after an input. Corrected files keep the names "
            "and subfolders that they had in labels/ or rois/."
        )
    overview, cautions = counts.select(*IMAGE, "count"), describe_flags(counts["flags"])
    classes = summarize_classes(batch, "nuclei", nuclei)
    tables, cautions = tables | classes.tables, cautions + classes.notes
    if settings.truth is None:
        return Summary(overview, tables, cautions)
    agreement, notes = compare_with_truth(counts.drop_nulls("count"), settings.truth)
    overview = overview.join(
        agreement.select(*overview.columns, "truth"), overview.columns, "left", maintain_order="left"
    )
    return Summary(
        overview, tables | {"agreement": agreement}, cautions + notes, agreement_metrics(agreement)
    )


def conclude(batch: Batch[NucleiSettings], summary: Summary) -> Summary:
    if batch.settings.profile:
        populations = [own.name for own in batch.populations if own.table == "nuclei"]
        profiles = tabulate_profiles(batch.tables["nuclei"], populations)
        summary = replace(summary, tables=summary.tables | {"profiles": profiles})
    return summarize_wells(batch, summary)


ASSAY = Assay(
    "Nuclei",
    NucleiSettings,
    IMAGE_SUFFIXES,
    analyze,
    summarize,
    lambda settings: checkpoints(settings) | hashes(settings.classifier),
    datasets={"features": Dataset("nuclei", FEATURES, NUCLEUS)},
    cells=Cells(["nuclei"], describe_nuclei),
    reads_stacks=True,
    name_pattern=lambda settings: settings.pattern,
    derive=derive,
    schemas={"counts": TableSchema(keys=IMAGE), "nuclei": TableSchema(parent="counts")},
    conclude=conclude,
)
