"""Attributions in the user's terms: a table and pictures for each modality."""

import numpy as np
import polars as pl

from zoo.processing.encoders.curves import CurveEncoder
from zoo.processing.encoders.outlines import OutlineEncoder
from zoo.processing.encoders.tracks import TrackEncoder
from zoo.report import attributions as plots
from zoo.report.page import Block
from zoo.workflows.explaining.question import Question

MOST_OVERLAYS = 12
View = tuple[pl.DataFrame, list[Block]]


def view(question: Question, values: np.ndarray, names: list[str]) -> View:
    """attributions.csv, most important first, and the pictures."""
    if question.is_image:
        table, pictures = _images(question, values, names)
    elif isinstance(question.predictor.encoder, OutlineEncoder):
        table, pictures = _outlines(question, values)
    elif isinstance(question.predictor.encoder, CurveEncoder):
        table, pictures = _early_points(question.predictor.encoder, values)
    else:
        table, pictures = (_features if values.ndim == 2 else _sequences)(question, values)
    return table.sort("importance", descending=True, maintain_order=True), pictures


def _features(question: Question, values: np.ndarray) -> View:
    names, classes, targets = (
        question.predictor.encoder.channels,
        question.predictor.classes,
        question.targets,
    )
    if len(classes) == 2 and len(set(targets)) == 2:  # what speaks for one class speaks against the other
        values, targets = np.where(targets[:, None] == 1, values, -values), np.ones_like(targets)
    importance = np.abs(values).mean(axis=0)
    pictures: list[Block] = [plots.bars(names, importance)]
    for at in np.unique(targets)[:MOST_OVERLAYS]:
        pictures.append(
            plots.beeswarm(names, values[targets == at], question.inputs[targets == at], classes[at])
        )
    return pl.DataFrame({"feature": names, "importance": importance}), pictures


def _by_place(question: Question, values: np.ndarray) -> tuple[pl.DataFrame, str, np.ndarray, np.ndarray]:
    """The table; what the places along a sequence are called, and those; and each channel's importance."""
    encoder = question.predictor.encoder
    is_on_x = isinstance(encoder, TrackEncoder) and encoder.resample
    axis, places = ("x_um", encoder.x_um) if is_on_x else ("frame", np.arange(values.shape[2]))
    importance = np.abs(values).mean(axis=0)
    table = pl.DataFrame(
        {
            "feature": np.repeat(encoder.channels, len(places)),
            "importance": importance.ravel(),
            axis: np.tile(places, len(importance)),
        }
    )
    return table, axis, places, importance


def _outlines(question: Question, values: np.ndarray) -> View:
    table, axis, places, importance = _by_place(question, values)
    degrees = np.repeat(np.arange(len(importance)) * 360 / len(importance), len(places))
    picture = plots.along_outlines(axis, places, question.inputs.mean(axis=0), importance)
    return table.with_columns(degrees_from_flow=degrees), [picture]


def _sequences(question: Question, values: np.ndarray) -> View:
    encoder = question.predictor.encoder
    table, axis, places, importance = _by_place(question, values)
    classes = question.predictor.classes
    means = {
        classes[at]: question.inputs[question.targets == at, 0].mean(axis=0)
        for at in np.unique(question.targets)
    }
    return table, [plots.along_channel(axis, places, encoder.channels, importance, means)]


def _early_points(encoder: CurveEncoder, values: np.ndarray) -> View:
    """A point's sizes count together. The time and the cell line belong to no one point."""
    of_size = np.array([name != "hours" and not name.startswith("is_") for name in encoder.channels])
    hours = encoder.step_hours * np.arange(encoder.early_points)
    rows = [
        (f"point {at + 1} ({hours[at]:g} h)", np.abs(values[:, of_size, at].sum(axis=1)).mean(), hours[at])
        for at in range(encoder.early_points)
    ]
    if not of_size.all():
        rows.append(
            ("cell line and time of first scan", np.abs(values[:, ~of_size].sum(axis=(1, 2))).mean(), None)
        )
    schema = {"feature": pl.String, "importance": pl.Float64, "hours_after_first_scan": pl.Float64}
    table = pl.DataFrame(rows, schema, orient="row")
    return table, [plots.bars(table["feature"].to_list(), table["importance"].to_numpy())]


def _images(question: Question, values: np.ndarray, names: list[str]) -> View:
    predictor = question.predictor
    importance = np.abs(values).mean(axis=0)
    channel, y_px, x_px = np.indices(importance.shape).reshape(3, -1)
    features = pl.Series(predictor.encoder.channels).gather(channel)
    table = pl.DataFrame({"feature": features, "importance": importance.ravel(), "y_px": y_px, "x_px": x_px})
    if predictor.spec.kind == "classification":
        chances = zip(names, question.targets, question.outcome(question.inputs), strict=True)
        names = [
            f"{name}: probability of {predictor.classes[at]} is {chance:.2f}" for name, at, chance in chances
        ]
    overlays = [
        plots.overlay(question.inputs[at, 0], values[at].sum(axis=0), names[at])
        for at in range(min(len(values), MOST_OVERLAYS))
    ]
    return table, [
        "Each picture's first channel. Red speaks for the outcome, and blue against it.",
        *overlays,
    ]
