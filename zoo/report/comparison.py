"""The report of a comparison: a SuperPlot of units over their rows, with the tests' results."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from zoo.report.figures import COLOURS, GREY, plot, shorten_name
from zoo.report.page import Picture, Section

MOST_DOTS = 6000
"""Of units, and of rows, in all panels together."""
MOST_BRACKETS = 6
MOST_PANELS = 12
PAIRED_TESTS = ("paired_t", "wilcoxon", "mixed_slopes")
INK = "#1d2733"


@dataclass(frozen=True)
class Captions:
    value: str
    by: str
    unit: str
    aggregate: str
    within: str | None


def sections(
    plot: Picture, tables: dict[str, pl.DataFrame], names: Captions, correction: str
) -> list[Section]:
    method = (
        f"n counts each {names.unit} once. Tests are two-sided, and p_adjusted has the correction "
        f"'{correction}'. The difference is group_a's mean less group_b's, with its 95% interval."
    )
    return [
        Section("Groups", [plot, tables["groups"]]),
        Section("Tests", [method, tables["tests"].drop("smallest_p")]),
        Section("Units", [tables["units"]]),
    ]


@plot(svg=True)
def units_over_rows(
    figure: Figure,
    rows: pl.DataFrame,
    units: pl.DataFrame,
    tests: pl.DataFrame,
    order: Sequence[str],
    names: Captions,
    alpha: float,
) -> str:
    strata = units["within"].unique(maintain_order=True).to_list()
    shown = strata[:MOST_PANELS]
    across = min(len(shown), 3 if len(order) < 4 else 1 if len(order) > 6 else 2)
    down = ceil(len(shown) / across)
    figure.set_size_inches(min(across * max(3.4, 1 + 0.9 * len(order)), 10), 3.9 * down)
    is_combined = len(rows) > len(units)
    shows_rows = is_combined and names.aggregate != "sum"  # a sum is on another scale than its rows
    quantity = f"{names.value} ({names.aggregate})" if is_combined and not shows_rows else names.value
    most = MOST_DOTS // (len(shown) * len(order))
    for position, within in enumerate(shown, start=1):
        axes = figure.add_subplot(down, across, position)
        here = pl.col("within").eq_missing(within)
        if shows_rows:
            _draw_rows(axes, _subsample_groups(rows.filter(here), most), order)
        _draw_units(axes, units.filter(here), order, most, tests["test"][0] in PAIRED_TESTS)
        _annotate_tests(axes, tests.filter(here), order, alpha, f"{names.within}: {within}" if within else "")
        axes.set(xlabel=names.by, ylabel=quantity)
    caption = f"A large dot is one {names.unit}"
    caption += f": the {names.aggregate} of its rows." if is_combined else "."
    caption += " Small dots are rows." if shows_rows else ""
    if (rows if shows_rows else units).select(pl.len().over("within", "group").max()).item() > most:
        caption += f" Up to {most:,} of a group are drawn, taken at random."
    caption += " Bars are medians, and p-values are adjusted."
    return caption + (f" The first {MOST_PANELS} of {len(strata)} panels." if strata != shown else "")


def _subsample_groups(table: pl.DataFrame, most: int) -> pl.DataFrame:
    return table.filter(pl.int_range(pl.len()).shuffle(seed=0).over("group") < most)


def _group_position(order: Sequence[str]) -> pl.Expr:
    return pl.col("group").cast(pl.Enum(order)).to_physical().cast(pl.Int64)


def _draw_rows(axes: Axes, rows: pl.DataFrame, order: Sequence[str]) -> None:
    sideways = np.random.default_rng(0).uniform(-0.32, 0.32, len(rows))
    places = rows.select(_group_position(order)).to_series().to_numpy()
    axes.plot(places + sideways, rows["value"], ".", markersize=4.5, color=GREY, alpha=0.4, mew=0)


def _draw_units(axes: Axes, units: pl.DataFrame, order: Sequence[str], most: int, is_paired: bool) -> None:
    groups = units.group_by("group").agg(pl.len(), pl.median("value")).with_columns(x=_group_position(order))
    axes.hlines(groups["value"], groups["x"] - 0.34, groups["x"] + 0.34, INK, zorder=4)
    # Steps of the golden ratio spread the dots evenly, and keep a unit at one offset in every group.
    step = pl.col("unit").rank("dense") if is_paired else pl.int_range(pl.len()).over("group")
    dots = _subsample_groups(units, most).with_columns(
        x=_group_position(order) + ((step * 0.618 + 0.5) % 1 - 0.5) * 0.4
    )
    if is_paired and len(dots) == len(units):
        pairs = dots.sort("x").group_by("unit", maintain_order=True).agg("x", "value").drop("unit").rows()
        axes.add_collection(LineCollection(list(map(np.transpose, pairs)), colors=GREY, linewidths=0.7))
    for (group,), own in dots.group_by("group", maintain_order=True):
        size = 6.5 if len(own) < 25 else 4.5 if len(own) < 200 else 3
        colour = COLOURS[order.index(group) % len(COLOURS)]
        axes.plot(own["x"], own["value"], "o", markersize=size, color=colour, mec="white", mew=0.5, zorder=3)
    sizes = dict(groups.select("group", "len").rows())
    labels = [f"{shorten_name(group, 40)}\nn = {sizes.get(group, 0)}" for group in order]
    if len(order) > 20:
        labels = [label.replace("\n", ", ") for label in labels]
    is_crowded = len(order) > 10 or max(map(len, order)) > 12
    rotation, align = (45, "right") if is_crowded else (0, "center")
    axes.set_xticks(range(len(order)), labels, rotation=rotation, ha=align, size=min(9, 500 / len(order)))
    axes.set_xlim(-0.6, len(order) - 0.4)


def _annotate_tests(axes: Axes, tests: pl.DataFrame, order: Sequence[str], alpha: float, title: str) -> None:
    """The test across all groups goes in the title. Pairs get brackets: of many, only the clearest."""
    tests = tests.drop_nulls("p_adjusted")
    overall = [f"Kruskal-Wallis p = {p:.2g}" for p in tests.filter(test="kruskal_wallis")["p_adjusted"]]
    axes.set_title("\n".join(filter(None, [title, *overall])))
    pairs = tests.drop_nulls("group_a")
    if len(pairs) > MOST_BRACKETS:
        pairs = pairs.filter(pl.col("p_adjusted") < alpha).sort("p_adjusted").head(MOST_BRACKETS)
    spans = [
        (*sorted([order.index(a), order.index(b)]), p)
        for a, b, p in pairs.select("group_a", "group_b", "p_adjusted").rows()
    ]
    low, high = axes.get_ylim()
    step = (0.07 + 0.008 * len(spans)) * (high - low)
    for level, (left, right, p) in enumerate(sorted(spans, key=lambda span: span[1] - span[0])):
        y = high + (level + 0.2) * step
        axes.plot([left, left, right, right], [y - step / 5, y, y, y - step / 5], color=INK, linewidth=0.8)
        text = f"p = {p:.2g}" if p > 1e-16 else "p < 1e-16"
        weight = "bold" if p < alpha else "normal"
        axes.text((left + right) / 2, y, text, ha="center", va="bottom", size=8, weight=weight)
    axes.set_ylim(low, high + len(spans) * step)
