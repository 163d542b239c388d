"""Attributions as pictures. The table that the encoder makes of them says along which axes they lie."""

import numpy as np
import polars as pl

from zoo.report import attributions as plots
from zoo.report.page import Block
from zoo.workflows.explaining.target import AttributionTarget

MOST_OVERLAYS = 12


def plot_attributions(
    target: AttributionTarget, values: np.ndarray, table: pl.DataFrame, names: list[str]
) -> list[Block]:
    """The pictures of ``values``, from their ``table`` and the samples' ``names``."""
    if target.is_image:
        return _plot_overlays(target, values, names)
    bars = (table["feature"].to_list(), table["importance"].to_numpy())
    if values.ndim == 2:
        return [plots.bars(*bars), *_plot_beeswarms(target, values)]
    encoder, classes = target.predictor.encoder, target.predictor.classes or ["the prediction"]
    if (axis := encoder.sequence_axis(values.shape[2])).name not in table:
        return [plots.bars(*bars)]
    places, importance = axis.to_numpy(), np.abs(values).mean(axis=0)
    if "degrees_from_flow" in table:
        return [plots.along_outlines(axis.name, places, target.inputs.mean(axis=0), importance)]
    first = target.inputs[:, 0]
    means = {classes[at]: first[target.classes == at].mean(axis=0) for at in np.unique(target.classes)}
    return [plots.along_channel(axis.name, places, encoder.channels, importance, means)]


def _plot_beeswarms(target: AttributionTarget, values: np.ndarray) -> list[Block]:
    features, classes = target.predictor.encoder.channels, target.classes
    names = target.predictor.classes or ["the prediction"]
    if len(names) == 2 and len(set(classes)) == 2:  # what speaks for one class speaks against the other
        values, classes = np.where(classes[:, None] == 1, values, -values), np.ones_like(classes)
    return [
        plots.beeswarm(features, values[classes == at], target.inputs[classes == at], names[at])
        for at in np.unique(classes)[:MOST_OVERLAYS]
    ]


def _plot_overlays(target: AttributionTarget, values: np.ndarray, names: list[str]) -> list[Block]:
    if target.predictor.spec.kind == "classification":
        names = [
            f"{name}: probability of {target.predictor.classes[at]} is {chance:.2f}"
            for name, at, chance in zip(names, target.classes, target.outcome(target.inputs), strict=True)
        ]
    shown = range(min(len(values), MOST_OVERLAYS))
    overlays = [plots.overlay(target.inputs[at, 0], values[at].sum(axis=0), names[at]) for at in shown]
    return ["Each picture's first channel. Red speaks for the outcome, and blue against it.", *overlays]
