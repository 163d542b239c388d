"""``classifier=``: each cell's class, and each class's share."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from zoo.assays.base import Assay, Batch, CellFacts, Findings, summary_setting
from zoo.assays.checkpoints import load_once
from zoo.errors import UserError, listed
from zoo.io.crop_store import CropStore
from zoo.io.files import InputFile
from zoo.io.lazy import spread_evenly
from zoo.pretrained.classifier import PROBABILITY, Classifier
from zoo.processing.crop_samples import check_assay, crop_samples, match_channels
from zoo.processing.encoders.features import FeatureEncoder
from zoo.processing.encoders.images import ImageEncoder

PREDICTED = pl.col("prediction", f"^{PROBABILITY}.*$", "out_of_range")
WHY = "why_unclassified"
FOREIGN_SHARE = 0.9
_INPUTS_CHECKED = 3


def classifier_setting() -> Any:
    return summary_setting(
        None, "a checkpoint that names each cell from its crop or its measurements", is_path=True
    )


def reads_crops(name: str | None) -> bool:
    return name is not None and isinstance(load_once(name, "classification").encoder, ImageEncoder)


def check_classifier(
    name: str, assay_name: str, assay: Assay[Any], inputs: Sequence[tuple[InputFile, Any]]
) -> None:
    """Refuse one that fits none of a few ``inputs``, each with its settings. Only those are opened."""
    assert assay.cells is not None
    classifier, refusals = load_once(name, "classification"), []
    for place in spread_evenly(np.arange(len(inputs)), _INPUTS_CHECKED):
        try:
            facts = assay.cells.describe(*inputs[place])
        except UserError:  # it will fail alone, with its own reason
            continue
        try:
            return _check_fit(classifier, assay_name, facts)
        except UserError as error:
            message = f"classifier={name} does not fit {inputs[place][0].path}. {error.message}"
            refusals.append(UserError(message, setting="classifier", remedy=error.remedy))
    if refusals:
        raise refusals[0]
    return None


def classify_cells(batch: Batch[Any], table: str, cells: pl.DataFrame | None = None) -> Findings:
    """The batch's ``table``, or ``cells`` in its place, with the classifier's columns for the kept rows."""
    cells = batch.tables[table] if cells is None else cells
    if not (name := batch.settings.classifier):
        return Findings({table: cells})
    classifier = load_once(name, "classification")
    if not reads_crops(name):
        return Findings({table: _classify_rows(cells, classifier)})
    if batch.crops is None:
        raise UserError(f"classifier={name} reads crops, and no input is an image.", setting="classifier")
    cells, notes = classify_crops(cells, batch.crops, classifier)
    return Findings({table: cells}, notes=notes)


def classify_crops(
    cells: pl.DataFrame, store: CropStore, classifier: Classifier
) -> tuple[pl.DataFrame, list[str]]:
    """``cells`` with the predictions for their crops, and notes."""
    assert isinstance(classifier.encoder, ImageEncoder)
    keys = [name for name in ("file", *store.keys) if name in cells]
    index = store.index.join(cells.select(*keys, "kept", "reason"), keys, maintain_order="left")
    samples = crop_samples(replace(store, index=index), classifier.encoder)
    answers = classifier.table(samples.with_info(samples.info.select(*keys, "reason")))
    cells = cells.join(
        answers.select(*keys, PREDICTED, pl.col("reason").alias(WHY)), keys, "left", maintain_order="left"
    )
    why = pl.when("kept", pl.col("prediction").is_null()).then(pl.col(WHY).fill_null("it has no crop"))
    return cells.with_columns(why.alias(WHY)), list(samples.notes)


def summarize_classes(batch: Batch[Any], table: str, cells: pl.DataFrame) -> Findings:
    """After the gates: ``cells`` as ``table``, and the table of shares. Nothing without a classifier."""
    if not batch.settings.classifier:
        return Findings({})
    shares, notes = class_shares(cells, load_once(batch.settings.classifier, "classification"))
    return Findings({table: blank_dropped(cells), "shares": shares}, notes=notes)


def blank_dropped(table: pl.DataFrame) -> pl.DataFrame:
    """Only a ``kept`` row has a prediction."""
    return table.with_columns(pl.when("kept").then(PREDICTED).name.keep())


def class_shares(
    cells: pl.DataFrame, classifier: Classifier, voted: bool = False, by: Sequence[str] = ("file",)
) -> tuple[pl.DataFrame, list[str]]:
    """The classes of each ``file``, or of what ``by`` names, from its ``kept`` cells; and notes."""
    kept = cells.filter("kept")
    verdicts = kept.drop_nulls("prediction").select(*by, pl.col("^(prediction|out_of_range)$"))
    parts = [
        rows[[0] * len(classifier.classes), list(by)].hstack(
            classifier.shares(rows["prediction"], voted, rows.get_column("out_of_range", default=None))
        )
        for rows in verdicts.partition_by(by, maintain_order=True)
    ]
    empty = kept.select(by).clear().hstack(classifier.shares(kept["prediction"].clear()).clear())
    notes = []
    if classifier.spec.training.get("simulated"):
        notes.append(
            f"{classifier.spec.name} learnt from simulated cells. Its classes say little of real ones."
        )
    if "out_of_range" in kept and (unlike := kept["out_of_range"].sum()):
        notes.append(f"{unlike} cells are unlike the training data (out_of_range). Distrust their classes.")
        if _is_foreign(cells):
            notes[-1] += (
                " That is nearly all, so no well gets a percentage. Train a model on cells like these."
            )
    if WHY in kept and (lacking := kept["prediction"].null_count()):
        notes.append(f"{lacking} kept cells have no class, and are in no share. {WHY} gives the reason.")
    return pl.concat([empty, *parts], how="diagonal_relaxed"), notes


def add_class_percents(
    totals: pl.DataFrame, cells: pl.DataFrame, keys: Sequence[str], settings: Any
) -> pl.DataFrame:
    """``totals`` with percent_CLASS, and where the model allows, corrected_percent_CLASS and its interval.

    A class that is named as a population gives percent_predicted_CLASS.
    """
    if not settings.classifier:
        return totals
    classifier = load_once(settings.classifier, "classification")
    shares, _ = class_shares(cells, classifier, by=keys)
    if _is_foreign(cells):
        shares = shares.clear()
    names = {"share": "percent_{}", "corrected_share": "corrected_percent_{}"}
    names |= {limit: f"corrected_percent_{{}}_{limit}" for limit in ("lower", "upper")}
    for name in classifier.classes:
        shown = f"predicted_{name}" if name in settings.populations else name
        own = shares.filter(pl.col("class") == name).select(
            *keys,
            *((100 * pl.col(old)).alias(new.format(shown)) for old, new in names.items() if old in shares),
        )
        totals = totals.join(own, keys, "left", nulls_equal=True, maintain_order="left")
    unlike = cells.filter("kept").group_by(keys).agg(percent_out_of_range=100 * pl.mean("out_of_range"))
    return totals.join(unlike, keys, "left", nulls_equal=True, maintain_order="left")


def _is_foreign(cells: pl.DataFrame) -> bool:
    """A drug may change one well's cells beyond recognition. If all are strange, the model is at fault."""
    flags = cells.filter("kept")["out_of_range"]
    return flags.sum() > FOREIGN_SHARE * flags.count()


def _check_fit(classifier: Classifier, assay: str, facts: CellFacts) -> None:
    encoder = classifier.encoder
    if isinstance(encoder, ImageEncoder):
        check_assay(assay, encoder)
        match_channels(facts.channels, encoder, [])
    elif facts.columns is not None:
        names = encoder.features if isinstance(encoder, FeatureEncoder) else ["tracks or frames"]
        if lacking := [name for name in names if not re.fullmatch(facts.columns, name)]:
            raise UserError(
                f"It reads {listed(lacking, most=3)}, which this analysis does not measure.",
                remedy="Give the settings of the analysis that it learnt from, or train one on this one.",
            )


def _classify_rows(cells: pl.DataFrame, classifier: Classifier) -> pl.DataFrame:
    assert isinstance(classifier.encoder, FeatureEncoder)
    names, kept = classifier.encoder.features, cells.filter("kept")
    if lacking := [name for name in names if name not in kept or (len(kept) and not kept[name].count())]:
        raise UserError(
            f"{classifier.spec.name} reads {listed(lacking, most=3)}, of which these cells have no values.",
            setting=("classifier", "pixel_size_um"),
            remedy="Give the settings that its own analysis had, such as pixel_size_um, or train it without.",
        )
    # A model that normalises to controls reads the plate's columns too.
    read = cells.select(pl.selectors.by_name(*names, "kept") | pl.selectors.string())
    answers = classifier.table(classifier.encoder.accept(read))
    return cells.hstack(answers.select(PREDICTED, pl.when(cells["kept"]).then("reason").alias(WHY)))
