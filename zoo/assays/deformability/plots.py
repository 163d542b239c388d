"""The deformability paper's figures. The tables have a column ``condition``."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zoo.report.figures import COLOURS, GREY, coloured_groups, panels, plot, thin_rows

FEATURES = {
    "ar_r1": "peak AR in R1",
    "ar_r3": "peak AR in R3",
    "rd1": "rD1",
    "rd2": "rD2",
    "r2_slope": "R2 slope (1/µm)",
    "r3_slope": "R3 slope (1/µm)",
}
MOST_POINTS = 3000
BINS = 30
X_LABEL = "position along the channel (µm)"


@plot(8.8, 2.6)
def plot_track(
    figure: Figure, track: pl.DataFrame, cell: Mapping[str, Any], zones_um: Sequence[float]
) -> str:
    axes = panels(figure)
    x_um, ratio = track["x_um"].to_numpy(), track["aspect_ratio"].to_numpy()
    turns = [int(np.argmax(ratio == cell[name])) for name in ("ar_r1", "ar_cavity", "ar_r3")]
    for region, (start, stop) in enumerate(zip([0, *turns], [*turns, len(x_um) - 1], strict=True)):
        x, y = x_um[start : stop + 1], ratio[start : stop + 1]
        slope = cell.get(f"r{region + 1}_slope")
        name = f"R{region + 1}" + ("" if slope is None else f", slope {slope:.4f}")
        axes.plot(x, y, "o", markersize=4, color=COLOURS[region], label=name)
        if slope is not None:
            axes.plot(x, y.mean() + slope * (x - x.mean()), color=COLOURS[region])
    _shade_narrows(axes, zones_um)
    axes.set(xlabel=X_LABEL, ylabel="aspect ratio")
    axes.legend(loc="upper right")
    return "Its aspect ratio in each frame, with the fitted slopes per µm. The narrows are shaded."


@plot(8.8, 3.0)
def plot_population(figure: Figure, tracks: pl.DataFrame, zones_um: Sequence[float]) -> str:
    shapes, flow = panels(figure, 1, 2)
    x, ratio, step_um = pl.col("x_um"), pl.col("aspect_ratio"), sum(zones_um) / BINS
    is_timed = not tracks["time_s"].has_nulls()
    speed = x.diff() / (pl.col("time_s") * 1000 if is_timed else pl.col("frame")).diff()
    tracks = tracks.with_columns(
        speed=speed.over("file", "cell_id"), middle=(x - x.diff() / 2).over("file", "cell_id")
    )
    for colour, name, rows in coloured_groups(tracks, "condition"):
        bins = (
            rows.group_by((x / step_um).round() * step_um)
            .agg(low=ratio.quantile(0.25), usual=ratio.median(), high=ratio.quantile(0.75))
            .sort("x_um")
        )
        shapes.fill_between(*bins.select("x_um", "low", "high"), color=colour, alpha=0.2, linewidth=0)
        shapes.plot(bins["x_um"], bins["usual"], color=colour, label=name)
        places = (pl.col("middle") / (2 * step_um)).round().alias("bin")
        speeds = rows.drop_nulls("speed").group_by(places).agg(pl.mean("middle", "speed")).sort("bin")
        if speeds.height > 1:
            flow.plot(speeds["middle"], np.gradient(speeds["speed"], speeds["middle"]), color=colour)
    flow.axhline(0, color=GREY, linewidth=0.8)
    for axes in (shapes, flow):
        _shade_narrows(axes, zones_um)
    shapes.set(xlabel=X_LABEL, ylabel="aspect ratio")
    flow.set(xlabel=X_LABEL, ylabel=f"strain rate dv/dx (1/{'ms' if is_timed else 'frame'})")
    shapes.legend(loc="upper right")
    return "Left, the median and quartiles of all kept cells. Right, the strain rate, from the cells' speeds."


@plot(8.8, 5.0)
def plot_features(figure: Figure, cells: pl.DataFrame) -> str:
    grid, size = panels(figure, 2, 3, sharex=True), 7 if cells.height < 500 else 4
    for colour, name, rows in coloured_groups(cells, "condition"):
        shown = thin_rows(rows, 1 + MOST_POINTS * rows.height // cells.height)
        for axes, feature in zip(grid.flat, FEATURES, strict=True):
            axes.plot(shown["radius_um"], shown[feature], ".", ms=size, alpha=0.45, color=colour, mew=0)
            mean = rows.select(pl.mean("radius_um", feature)).to_numpy()[0]
            axes.plot(*mean, "D", color=colour, mec="k", zorder=3, label=name)
    for axes, title in zip(grid.flat, FEATURES.values(), strict=True):
        axes.set(ylabel=title)
    grid[1, 1].set(xlabel="radius (µm)")
    grid[0, 0].legend(loc="upper left")
    return "A dot for each kept cell, and a diamond for each condition's mean."


def _shade_narrows(axes: Axes, zones_um: Sequence[float]) -> None:
    for start, stop in np.cumsum([0, *zones_um]).reshape(2, 2):
        axes.axvspan(start, stop, color=GREY, alpha=0.12, linewidth=0, zorder=0)
