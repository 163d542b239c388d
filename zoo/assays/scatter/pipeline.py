"""``cytozoo analyze scatter``: from photodiode traces or FCS files to events, and on to classified cells."""

from collections.abc import Callable
from pathlib import Path
from typing import cast

import polars as pl

from zoo.assays.base import Assay, Batch, Dataset, Findings, Summary, TableSchema
from zoo.assays.checkpoints import hashes, load_once
from zoo.assays.classifying import blank_dropped, class_shares
from zoo.assays.scatter.columns import FEATURES, MEASURES, SCHEMA, TOO_FAST, TOO_FAST_SHARE, WRONG_FLOW
from zoo.assays.scatter.flow import analysis as flow
from zoo.assays.scatter.flow.panels import add_marker_columns, describe_axes, is_flow
from zoo.assays.scatter.readers.reading import TRACE_SUFFIXES, is_trace
from zoo.assays.scatter.settings import ScatterSettings
from zoo.errors import UserError, listed
from zoo.io.files import InputFile, run_record
from zoo.io.tables.cytometry import choose_spillover
from zoo.io.tables.fcs import FCS_SUFFIXES, check_events_fit, is_fcs, write_fcs
from zoo.processing.encoders.features import FeatureEncoder


def analyze(file: InputFile, settings: ScatterSettings, folder: Path) -> Findings:
    if is_fcs(file.path):
        return flow.read_file(file.path, settings)
    from zoo.assays.scatter.decoding import decode_file  # numba takes longer to load than FCS files do

    findings = decode_file(file.path, settings)
    kept = findings.tables["events"].filter("kept")
    channels = [name for name in MEASURES if not kept[name].has_nulls()]
    write_fcs(folder / "fcs" / f"{file.stem}.fcs", kept.select(*channels, Time="time_s"))
    return findings


def derive(batch: Batch[ScatterSettings]) -> Findings:
    events, notes = (
        add_marker_columns(batch.tables) if is_flow(batch.tables) else (batch.tables["events"], [])
    )
    if batch.settings.classifier is None:
        return Findings({"events": events}, notes=notes)
    classifier, is_usable = load_once(batch.settings.classifier, "classification"), pl.col("kept")
    names = cast(FeatureEncoder, classifier.encoder).features
    if is_flow(batch.tables):
        files, panel_notes = flow.find_classifiable(
            batch.tables | {"events": events}, classifier, batch.settings.compensation
        )
        is_usable, notes = pl.col("file").is_in(files), notes + panel_notes
    features = events.select(pl.when(is_usable).then(name).alias(name) for name in names)
    if events["kept"].any() and (empty := [column.name for column in features if not column.count()]):
        raise UserError(
            f"{classifier.spec.name} takes {empty[0]}, which these traces lack. Train it without."
        )
    predictions = classifier.predict(features).drop("sample", "reason")
    return Findings({"events": events.hstack(predictions)}, notes=notes)


def summarize(batch: Batch[ScatterSettings]) -> Summary:
    summary = flow.count_events(batch) if is_flow(batch.tables) else _count_cells(batch)
    if batch.settings.classifier is None:
        return summary
    classifier, overview = load_once(batch.settings.classifier, "classification"), summary.overview
    events = blank_dropped(batch.tables["events"])
    classes, notes = class_shares(events.drop_nulls("prediction"), classifier)
    for name in classifier.classes:
        counted = classes.filter(pl.col("class") == name).select(
            "file", pl.col("predicted").alias(f"cells_{name}")
        )
        overview = overview.join(counted, "file", "left", maintain_order="left")
    return Summary(overview, summary.tables | {"events": events, "classes": classes}, summary.notes + notes)


def conclude(batch: Batch[ScatterSettings], summary: Summary) -> Summary:
    return flow.tabulate_hierarchy(batch, summary) if is_flow(batch.tables) else summary


def export(batch: Batch[ScatterSettings], place: Callable[[str], Path]) -> None:
    if is_flow(batch.tables):
        flow.write_gated_events(batch, place)


def _count_cells(batch: Batch[ScatterSettings]) -> Summary:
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
    return Summary(overview, tables, notes)


def checkpoints(settings: ScatterSettings) -> dict[str, str]:
    """Also refuses, before any work, a matrix that cannot be read."""
    choose_spillover(settings.compensation)
    return hashes(settings.classifier)


def gather(files: list[InputFile], settings: ScatterSettings) -> list[InputFile]:
    """Traces or FCS files, without the tables among them. Refuses a classifier that they cannot serve."""
    events = [file for file in files if is_fcs(file.path)]
    if events and (traces := [file.path for file in files if not is_fcs(file.path) and is_trace(file.path)]):
        raise UserError(
            f"{traces[0]} is a trace, and {events[0].path} holds a cytometer's events. Analyse each kind on "
            "its own, as with FOLDER/*.fcs."
        )
    check_events_fit(file.path for file in events)
    if settings.classifier is not None:
        classifier = load_once(settings.classifier, "classification")
        lacking = set() if events else set(classifier.encoder.channels) - set(SCHEMA)
        if len(classifier.spec.input_shape) > 1 or lacking:
            raise UserError(
                f"{settings.classifier} takes {listed(classifier.encoder.channels)}, but events have "
                f"{'parameters' if events else listed(MEASURES)}. "
                "Train one with `cytozoo train experiment=svm data.path=ANALYSIS`."
            )
    return events or _skip_tables(files, settings)


def _skip_tables(files: list[InputFile], settings: ScatterSettings) -> list[InputFile]:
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
    (*TRACE_SUFFIXES, *FCS_SUFFIXES),
    analyze,
    summarize,
    checkpoints,
    gather=gather,
    datasets={"features": Dataset("events", FEATURES)},
    derive=derive,
    conclude=conclude,
    describe_axes=describe_axes,
    export=export,
    schemas={"recordings": TableSchema(keys=("file",)), "events": TableSchema(parent="recordings")},
)
