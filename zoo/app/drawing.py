"""The figures that the app draws of a trace, a curve or a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zoo.assays.viewing import Chart
from zoo.processing.scales import LINEAR, LOG, Scale
from zoo.report.figures import COLOURS, GREY, plot

KEPT, DROPPED = "#009e73", "#e69f00"
MOST_DOTS = 50_000


@plot(7.6, 5.2)
def chart_picture(figure: Figure, chart: Chart, marked: int | None = None) -> str:
    panels = figure.subplots(chart.lines.width, sharex=True, squeeze=False)[:, 0]
    objects = chart.objects.iter_rows(named=True) if "start" in chart.objects else ()
    spans = [(row["start"], row["stop"], row["kept"], row["id"] == marked) for row in objects]
    for axes, line in zip(panels, chart.lines, strict=True):
        axes.plot(chart.x, line, chart.style, linewidth=0.9, markersize=4 if len(line) < 500 else 1.5)
        axes.set_ylabel(line.name)
        for start, stop, kept, is_marked in spans:
            colour = KEPT if kept else DROPPED
            axes.axvspan(start, stop, color=colour, alpha=0.25 if is_marked else 0.16, lw=0)
        if "start" not in chart.objects and "kept" in chart.objects:
            is_dropped = ~chart.objects["kept"]
            axes.plot(chart.x.filter(is_dropped), line.filter(is_dropped), "o", color=DROPPED, markersize=5)
        if marked is not None and "start" not in chart.objects:
            axes.plot(chart.x[marked], line[marked], "o", color=COLOURS[1], markersize=10, fillstyle="none")
    for start, stop, _, is_marked in spans:
        if is_marked and stop > start:
            panels[-1].set_xlim(start - 2 * (stop - start), stop + 2 * (stop - start))
    panels[-1].ticklabel_format(axis="x", useOffset=False)
    panels[-1].set_xlabel(chart.x.name)
    figure.align_ylabels()
    return chart.caption


@dataclass
class DotAxes:
    """Two columns to plot. Once drawn, it turns places in the picture into values."""

    columns: tuple[str, str]
    logarithmic: tuple[bool, bool]
    drawn: Axes | None = None

    @property
    def scales(self) -> tuple[Scale, Scale]:
        return LOG if self.logarithmic[0] else LINEAR, LOG if self.logarithmic[1] else LINEAR

    def values(self, shares: np.ndarray) -> np.ndarray:
        """``shares`` are of the picture's width and height, from its top left."""
        assert self.drawn is not None
        to_values = self.drawn.figure.transSubfigure - self.drawn.transData
        return to_values.transform(shares * (1, -1) + (0, 1))


@plot(8.0, 5.2, svg=True)
def dot_plot(
    figure: Figure, table: pl.DataFrame, dots: DotAxes, gates: Sequence[tuple[str, np.ndarray]]
) -> str:
    """Rows that are not ``kept`` are grey. A gate is its name and corners, which may be infinite."""
    dots.drawn = axes = figure.subplots()
    (x, y), total = dots.columns, len(table)
    for column, log in zip(dots.columns, dots.logarithmic, strict=True):
        table = table.filter(pl.col(column).is_finite() & ((pl.col(column) > 0) | (not log)))
    shown = table.sample(MOST_DOTS, seed=0) if len(table) > MOST_DOTS else table
    size = float(np.interp(len(shown), [300, 1000, 10_000, MOST_DOTS], [36, 22, 8, 4]))
    kept = shown.filter("kept")
    style: dict[str, Any] = {"alpha": 0.7, "linewidths": 0, "rasterized": len(shown) > 5000}
    axes.scatter(shown[x].filter(~shown["kept"]), shown[y].filter(~shown["kept"]), size, GREY, **style)
    entries: list[tuple[Artist, str]] = []
    if "label" in kept and 1 < table["label"].n_unique() <= len(COLOURS):
        for name, colour in zip(table["label"].unique().sort(), COLOURS, strict=False):
            rows = kept.filter(pl.col("label").eq_missing(name))
            entries.append((axes.scatter(rows[x], rows[y], size, colour, **style), str(name)))
    else:
        axes.scatter(kept[x], kept[y], size, COLOURS[0], **style)
    if len(shown):
        xscale, yscale = ("log" if log else "linear" for log in dots.logarithmic)
        axes.set(xscale=xscale, yscale=yscale)
    axes.set(xlabel=x, ylabel=y, xlim=axes.get_xlim(), ylim=axes.get_ylim())
    lowest, highest = np.transpose([axes.get_xlim(), axes.get_ylim()])
    for dashes, (name, corners) in zip(cycle(("-", "--", ":", "-.")), gates):
        corners = corners.clip(lowest, highest) if np.isinf(corners).any() else corners
        entries.append((axes.fill(*corners.T, fill=False, color="black", linestyle=dashes)[0], name))
    if entries:
        marks, names = zip(*entries, strict=True)
        axes.legend(marks, names, loc="upper left", bbox_to_anchor=(1, 1), markerscale=(30 / size) ** 0.5)
    caption = f"{table['kept'].sum():,} of {total:,} rows are kept."
    caption += f" {total - len(table):,} have no place on these axes." if len(table) < total else ""
    return caption + (f" A random {MOST_DOTS:,} are drawn." if len(shown) < len(table) else "")
