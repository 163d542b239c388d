"""``cytozoo analyze holography``: from holograms or phase maps to each cell's features and type."""

import polars as pl

from zoo.assays.base import GATED, Assay, Batch, CellFacts, Cells, Dataset, Findings, Summary, TableSchema
from zoo.assays.checkpoints import hashes, load_once
from zoo.assays.classifying import PREDICTED, blank_dropped, class_shares, classify_cells, reads_crops
from zoo.assays.holography.measuring import CHANNELS, aggregate_views, analyze
from zoo.assays.holography.recordings import SUFFIXES, gather
from zoo.assays.holography.settings import HolographySettings
from zoo.assays.refining import hash_refiner
from zoo.errors import UserError, listed
from zoo.pretrained.checkpoint import SEGMENTER_KINDS
from zoo.pretrained.classifier import Classifier, withhold_verdicts
from zoo.processing.phase.names import FEATURES

CELL = ["file", "cell_id"]
VIEW = [*CELL, "view"]


def classify_views(batch: Batch[HolographySettings]) -> Findings:
    if not batch.settings.classifier:
        return Findings({})
    if reads_crops(batch.settings.classifier):
        return classify_cells(batch, "views")
    classifier, views = _load_classifier(batch.settings.classifier), batch.tables["views"]
    kept = views.filter("kept")
    answers = kept.select(VIEW).hstack(classifier.table(classifier.encoder.accept(kept)).select(PREDICTED))
    return Findings({"views": views.join(answers, VIEW, "left", maintain_order="left")})


def measure_cells(batch: Batch[HolographySettings]) -> pl.DataFrame:
    """As the gates see them: an excluded view is in no median."""
    cells = _aggregate_cells(batch).with_columns(batch.tables["cells"].select("kept", "reason"))
    return cells.with_columns(pl.when("kept").then(pl.selectors.float()))


def _aggregate_cells(batch: Batch[HolographySettings]) -> pl.DataFrame:
    """Each cell's medians and vote over its kept views."""
    cells = aggregate_views(views := batch.tables["views"], "file")
    if not batch.settings.classifier:
        return cells
    votes = _load_classifier(batch.settings.classifier).vote(
        views.filter("kept").drop_nulls("prediction"), CELL
    )
    return cells.join(votes, CELL, "left", maintain_order="left")


def summarize(batch: Batch[HolographySettings]) -> Summary:
    cells, views = _aggregate_cells(batch), batch.tables["views"]
    # A gated cell has no kept view, and shows the values that the gate saw.
    gated = batch.tables["cells"].filter(cells["reason"].str.starts_with(GATED))
    cells = cells.update(gated.select(*CELL, pl.selectors.float()), on=CELL)
    tables, notes = {"cells": cells}, list[str]()
    if batch.settings.classifier:
        # The correction is for a verdict on every cell, so the shares come before any is withheld.
        voted = views["kept"].sum() > 2 * cells["kept"].sum()
        tables["shares"], notes = class_shares(cells, _load_classifier(batch.settings.classifier), voted)
        tables["cells"] = withhold_verdicts(cells, batch.settings.min_confidence)
        tables["views"] = blank_dropped(views)
    counts = (
        cells.filter("kept")
        .group_by("file")
        .agg(pl.len().alias("cells"), pl.sum("views"), pl.median("dry_mass_pg", "area_um2"))
    )
    overview = batch.samples.select("file").join(counts, "file", "left", maintain_order="left")
    return Summary(overview.with_columns(pl.col("cells", "views").fill_null(0)), tables, notes)


def _load_classifier(name: str) -> Classifier:
    classifier = load_once(name, "classification")
    others = [channel for channel in classifier.encoder.channels if channel not in FEATURES]
    if others and not reads_crops(name):
        raise UserError(
            f"classifier={name} reads {listed(others, most=3)}, which this assay does not measure.",
            setting="classifier",
            remedy="Train one on an analysis folder, or on phase maps with data.pixel_size_um and "
            "data.wavelength_nm.",
        )
    return classifier


def checkpoints(settings: HolographySettings) -> dict[str, str]:
    if settings.classifier:
        _load_classifier(settings.classifier)
    segmenters = hashes(settings.network, kind=SEGMENTER_KINDS) | hash_refiner(settings)
    return segmenters | hashes(settings.classifier)


ASSAY = Assay(
    "Holographic cytometry",
    HolographySettings,
    SUFFIXES,
    analyze,
    summarize,
    checkpoints,
    gather=gather,
    reads_stacks=True,
    name_pattern=lambda settings: settings.pattern,
    datasets={"features": Dataset("views", FEATURES, ("cell_id", "view"))},
    cells=Cells(["views"], lambda file, settings: CellFacts(CHANNELS)),
    derive=classify_views,
    schemas={"cells": TableSchema(CELL, measure=measure_cells), "views": TableSchema(VIEW, parent="cells")},
)
