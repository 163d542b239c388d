"""``cytozoo analyze scatter``: from photodiode traces to events, and on to classified cells."""

from pathlib import Path
from typing import cast

import polars as pl

from zoo.assays.base import Assay, Batch, Dataset, Findings, Summary, TableSchema
from zoo.assays.checkpoints import hashes, load_once
from zoo.assays.classifying import blank_dropped, class_shares
from zoo.assays.scatter.decoding import decode_file
from zoo.assays.scatter.events import FEATURES, MEASURES, SCHEMA, TOO_FAST, TOO_FAST_SHARE, WRONG_FLOW
from zoo.assays.scatter.readers.reading import TRACE_SUFFIXES
from zoo.assays.scatter.settings import ScatterSettings
from zoo.errors import UserError, listed
from zoo.io.files import InputFile, run_record
from zoo.io.tables.fcs import write_fcs
from zoo.processing.encoders.features import FeatureEncoder


def analyze(file: InputFile, settings: ScatterSettings, folder: Path) -> Findings:
    findings = decode_file(file.path, settings)
    kept = findings.tables["events"].filter("kept")
    channels = [name for name in MEASURES if not kept[name].has_nulls()]
    write_fcs(folder / "fcs" / f"{file.stem}.fcs", kept.select(*channels, Time="time_s"))
    return findings


def classify_events(batch: Batch[ScatterSettings]) -> Findings:
    if batch.settings.classifier is None:
        return Findings({})
    classifier, events = load_once(batch.settings.classifier, "classification"), batch.tables["events"]
    names = cast(FeatureEncoder, classifier.encoder).features
    features = events.select(pl.when("kept").then(name).alias(name) for name in names)
    if events["kept"].any() and (empty := [column.name for column in features if not column.count()]):
        raise UserError(
            f"{classifier.spec.name} takes {empty[0]}, which these traces lack. Train it without."
        )
    return Findings({"events": events.hstack(classifier.predict(features).drop("sample", "reason"))})


def summarize(batch: Batch[ScatterSettings]) -> Summary:
    events, tables = batch.tables["events"], {}
    counts = events.group_by("file").agg(
        pl.len().alias("events"),
        pl.sum("kept"),
        pl.col("reason").is_in([TOO_FAST, WRONG_FLOW]).sum().alias("too_fast"),
        pl.col("forward_scatter", "x_um", "y_um", "velocity_m_s").filter("kept").median(),
    )
    recordings = (
        batch.tables["recordings"]
        .join(counts, "file", "left", maintain_order="left")
        .with_columns(pl.col("events", "kept", "too_fast").fill_null(0))
        .with_columns(events_per_s=pl.col("events") / pl.col("duration_s"))
    )
    notes = _list_warnings(recordings)
    tables["recordings"] = recordings.drop("too_fast").rename({"kept": "cells"})
    overview = tables["recordings"].select("file", "events", "cells", "events_per_s", "velocity_m_s")
    if batch.settings.classifier is not None:
        classifier = load_once(batch.settings.classifier, "classification")
        tables["events"] = blank_dropped(events)
        tables["classes"], class_notes = class_shares(tables["events"], classifier)
        notes += class_notes
        for name in classifier.classes:
            counted = tables["classes"].filter(pl.col("class") == name)
            counted = counted.select("file", pl.col("predicted").alias(f"cells_{name}"))
            overview = overview.join(counted, "file", "left", maintain_order="left")
    return Summary(overview, tables, notes)


def checkpoints(settings: ScatterSettings) -> dict[str, str]:
    """Also refuses, before any work, a classifier that needs what events lack."""
    if settings.classifier is not None:
        classifier = load_once(settings.classifier, "classification")
        if len(classifier.spec.input_shape) > 1 or set(classifier.encoder.channels) - set(SCHEMA):
            raise UserError(
                f"{settings.classifier} takes {listed(classifier.encoder.channels)}, but events have "
                f"{listed(MEASURES)}. Train one with `cytozoo train experiment=svm data.path=ANALYSIS`."
            )
    return hashes(settings.classifier)


def skip_tables(files: list[InputFile], settings: ScatterSettings) -> list[InputFile]:
    """A sample sheet, or a simulator's truth, may lie among traces that are CSV files too."""
    tables = {Path(settings.samples).expanduser().resolve()} if settings.samples else set()
    for folder in {file.path.parent for file in files}:
        if run_record(folder).get("command") == "simulate scatter":
            tables |= {(folder / name).resolve() for name in ("truth.csv", "recordings.csv")}
    return [file for file in files if file.path.resolve() not in tables] or files


def _list_warnings(recordings: pl.DataFrame) -> list[str]:
    events, kept, too_fast = pl.col("events"), pl.col("kept"), pl.col("too_fast")
    signs = {
        "No event rises from the noise. Check forward_channel and polarity, or dilute the sample.": events
        == 0,
        "Many cells are faster than the flow allows, so every |y| is in doubt. Check flow_rate_ul_min, the "
        "channel's size and the sample rate.": too_fast > TOO_FAST_SHARE * events,
        "Under half of the events are kept. The column reason says why; if they do not fit the mask, check "
        "slits_near_um, slits_far_um and polarity.": kept + too_fast < events / 2,
    }
    files = {note: recordings.filter(applies)["file"] for note, applies in signs.items()}
    return [f"{listed(names, most=3)}: {note}" for note, names in files.items() if len(names)]


ASSAY = Assay(
    "Scatter cytometry",
    ScatterSettings,
    TRACE_SUFFIXES,
    analyze,
    summarize,
    checkpoints,
    gather=skip_tables,
    datasets={"features": Dataset("events", FEATURES)},
    derive=classify_events,
    schemas={"recordings": TableSchema(keys=("file",)), "events": TableSchema(parent="recordings")},
)
