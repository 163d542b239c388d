"""Each well's classes, as stacked bars."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np
from matplotlib.figure import Figure

from zoo.report.figures import legend_entry, plot, shorten_name

MOST_NAMED, MOST_PARTED = 32, 120


@plot(7.2, 3.0, svg=True)
def share_bars(
    figure: Figure,
    percents: Mapping[str, np.ndarray],
    colours: Sequence[str],
    names: Sequence[str],
    unit: str,
) -> str:
    """``percents`` has a value for each of ``names``. Neighbours of one name share their label."""
    axes, edges, below = figure.subplots(), np.arange(len(names) + 1), np.zeros(len(names))
    for (name, own), colour in zip(percents.items(), colours, strict=True):
        above = below + np.nan_to_num(own)
        axes.stairs(above, edges, baseline=below, fill=True, color=colour, label=legend_entry(name))
        below = above
    ends = np.cumsum([0, *(len(list(run)) for _, run in groupby(names))])
    if len(names) <= MOST_PARTED:
        axes.vlines(edges[1:-1], 0, 100, "white", linewidths=np.where(np.isin(edges[1:-1], ends), 2.5, 0.5))
    named = slice(None, None, -(-(len(ends) - 1) // MOST_NAMED))
    labels = [shorten_name(names[start], 24) for start in ends[:-1][named]]
    middles = ((ends[:-1] + ends[1:]) / 2)[named]
    axes.set_xticks(middles, labels, rotation=40, ha="right", rotation_mode="anchor", fontsize=8)
    axes.set(xlim=(0, len(names)), ylim=(0, 100), ylabel=f"Cells of each {unit} (%)")
    figure.legend(loc="outside right upper", reverse=True)
    return f"The share of each class. A bar is one {unit}."
