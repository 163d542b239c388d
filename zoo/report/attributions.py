"""Plots of attributions, and of their deletion curves."""

from itertools import islice

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from zoo.processing.contours import points
from zoo.report.figures import COLOURS, GREY, legend_entry, plot

MOST_FEATURES = 15
MOST_OUTLINES = 10


@plot(4.6, 4.2)
def bars(figure: Figure, names: list[str], importance: np.ndarray) -> str:
    shown = np.argsort(importance)[-MOST_FEATURES:]
    axes = figure.subplots()
    axes.barh([names[at] for at in shown], importance[shown])
    axes.set(xlabel="mean absolute attribution")
    return "What counts most, over all explained samples."


@plot(5.4, 4.2)
def beeswarm(figure: Figure, names: list[str], values: np.ndarray, features: np.ndarray, towards: str) -> str:
    shown = np.argsort(np.abs(values).mean(axis=0))[-MOST_FEATURES:]
    axes, rng = figure.subplots(), np.random.default_rng(0)
    for row, at in enumerate(shown):
        crowd, edges = np.histogram(values[:, at], 20)
        spread = crowd[np.digitize(values[:, at], edges[1:-1])] / crowd.max()
        rank = features[:, at].argsort().argsort() / max(1, len(features) - 1)
        height = row + spread * rng.uniform(-0.38, 0.38, len(values))
        dots = axes.scatter(values[:, at], height, c=rank, s=7, cmap="coolwarm", linewidths=0)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_yticks(range(len(shown)), [names[at] for at in shown])
    axes.set(xlabel=f"change in the probability of {towards}")
    figure.colorbar(dots, aspect=40, label="the feature's value").set_ticks([0, 1], labels=["low", "high"])
    return "A dot for each sample, coloured by the feature's value."


@plot(7, 4.6)
def along_channel(
    figure: Figure,
    axis: str,
    places: np.ndarray,
    names: list[str],
    importance: np.ndarray,
    means: dict[str, np.ndarray],
) -> str:
    above, below = figure.subplots(2, sharex=True)
    for name, mean in islice(means.items(), len(COLOURS)):
        above.plot(places, mean, label=legend_entry(name))
    above.set(ylabel=names[0])
    below.stackplot(places, importance, labels=names, alpha=0.85)
    below.set(xlabel="position along the channel (µm)" if axis == "x_um" else axis, ylabel="importance")
    for axes in (above, below):
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return "Above, the mean track of each explained class. Below, where along it the model looks."


@plot(9, 3.4)
def along_outlines(
    figure: Figure, axis: str, places: np.ndarray, radii: np.ndarray, importance: np.ndarray
) -> str:
    """``radii`` and ``importance`` are (rays, places)."""
    above, below = figure.subplots(2, sharex=True, height_ratios=[1, 2])
    shown = slice(None, None, -(-len(places) // MOST_OUTLINES))
    corners = places[shown, None] + points(radii.T[shown]) * 0.45 * np.diff(places[shown])[0] / radii.max()
    above.scatter(
        corners.real, corners.imag, c=importance.T[shown], s=9, cmap="magma_r", vmin=0, linewidths=0
    )
    above.set_aspect("equal", "datalim")
    above.set_axis_off()
    below.fill_between(places, importance.sum(axis=0), alpha=0.85)
    below.set(xlabel="position along the channel (µm)" if axis == "x_um" else axis, ylabel="importance")
    return "The mean outline, darker where it counts more, and each place's sum. The flow is to the right."


@plot(3.2, 1.6)
def overlay(figure: Figure, image: np.ndarray, values: np.ndarray, caption: str) -> str:
    strength = values / max(float(np.quantile(np.abs(values), 0.995)), 1e-12)
    for axes in figure.subplots(1, 2):
        axes.imshow(image, cmap="gray")
        axes.set_axis_off()
    axes.imshow(strength, cmap="bwr", vmin=-1, vmax=1, alpha=np.abs(strength).clip(max=1).astype(float) * 0.9)
    return caption


@plot()
def deletion(figure: Figure, curves: pl.DataFrame) -> str:
    axes = figure.subplots()
    axes.plot(curves["deleted_share"], curves["by_attribution"], label="strongest attribution first")
    axes.plot(curves["deleted_share"], curves["at_random"], "--", color=GREY, label="at random")
    axes.set(xlabel="share of the input blanked out", ylabel="what is left of the prediction")
    axes.legend()
    return "A faithful explanation's curve lies below the random one."
