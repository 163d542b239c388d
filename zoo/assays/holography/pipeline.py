"""``cytozoo analyze holography``: from holograms or phase maps to each cell's features and type."""

import polars as pl

from zoo.assays.base import Assay, Batch, Dataset, Summary, Tables
from zoo.assays.checkpoints import SEGMENTER_KINDS, hashes, load_once
from zoo.assays.classifying import class_shares
from zoo.assays.holography.cells import aggregate_views
from zoo.assays.holography.measuring import analyze
from zoo.assays.holography.recordings import SUFFIXES, gather
from zoo.assays.holography.settings import HolographySettings
from zoo.errors import UserError, listed
from zoo.pretrained.classifier import PROBABILITY, Classifier, withhold_verdicts
from zoo.processing.phase.names import FEATURES

CELL = ["file", "cell_id"]


def summarize(batch: Batch[HolographySettings]) -> Summary:
    views = _without_gated_cells(batch.tables)
    tables, notes = {"views": views, "cells": aggregate_views(views, ["file"])}, list[str]()
    if batch.settings.classifier:
        classifier = _classifier(batch.settings.classifier)
        tables = _classified(tables, classifier)
        # The correction is for a verdict on every cell, so the shares come before any is withheld.
        voted = views["kept"].sum() > 2 * tables["cells"]["kept"].sum()
        tables["shares"], notes = class_shares(tables["cells"], classifier, voted)
        tables["cells"] = withhold_verdicts(tables["cells"], batch.settings.min_confidence)
    counts = (
        tables["cells"]
        .filter("kept")
        .group_by("file")
        .agg(pl.len().alias("cells"), pl.sum("views"), pl.median("dry_mass_pg", "area_um2"))
    )
    overview = batch.samples.select("file").join(counts, "file", "left", maintain_order="left")
    return Summary(overview.with_columns(pl.col("cells", "views").fill_null(0)), tables, notes)


def _without_gated_cells(tables: Tables) -> pl.DataFrame:
    """A gate on a cell drops its views too."""
    verdicts = tables["cells"].select(*CELL, _kept="kept", _reason="reason")
    return (
        tables["views"]
        .join(verdicts, CELL, "left", maintain_order="left")
        .with_columns(kept=pl.col("kept") & pl.col("_kept"), reason=pl.coalesce("reason", "_reason"))
        .drop("_kept", "_reason")
    )


def _classified(tables: Tables, classifier: Classifier) -> Tables:
    kept = tables["views"].filter("kept").select(*CELL, "view", *FEATURES)
    samples = classifier.encoder.accept(kept)
    views = kept.select(*CELL, "view").hstack(
        classifier.table(samples).select("prediction", f"^{PROBABILITY}.*$", "out_of_range")
    )
    cells = classifier.vote(views, CELL)
    return {
        name: tables[name].join(added, keys, "left", maintain_order="left")
        for name, added, keys in (("views", views, [*CELL, "view"]), ("cells", cells, CELL))
    }


def _classifier(name: str) -> Classifier:
    classifier = load_once(name, "classification")
    if others := [channel for channel in classifier.encoder.channels if channel not in FEATURES]:
        raise UserError(
            f"classifier={name} reads {listed(others, most=3)}, which this assay does not measure.",
            setting="classifier",
            remedy="Train one on an analysis folder, or on phase maps with data.pixel_size_um and "
            "data.wavelength_nm.",
        )
    return classifier


def checkpoints(settings: HolographySettings) -> dict[str, str]:
    if settings.classifier:
        _classifier(settings.classifier)
    return hashes(settings.network, kind=SEGMENTER_KINDS) | hashes(settings.classifier)


ASSAY = Assay(
    "Holographic cytometry",
    HolographySettings,
    SUFFIXES,
    analyze,
    summarize,
    checkpoints,
    gather=gather,
    datasets={"features": Dataset("views", FEATURES)},
)
