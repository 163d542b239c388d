"""Plots of a hierarchical classifier."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from zoo.models.tree import Branch
from zoo.report.figures import COLOURS, GREY, plot
from zoo.stats.embedding import tsne

EMBEDDED_POINTS = 240
_BOX = {"boxstyle": "round,pad=0.4", "edgecolor": GREY}


def _wrap_name(name: str, width: int = 22) -> str:
    return textwrap.fill(name, width, max_lines=3, placeholder=" ...")


@plot(9.0, 3.0)
def tree(figure: Figure, root: Branch, nodes: list[dict[str, Any]], overall: dict[str, float]) -> str:
    axes, scored = figure.subplots(), dict(zip(root.nodes, nodes, strict=True))
    level = "cells" if "cells" in nodes[0]["scores"] else "views"

    def place(branch: Branch) -> tuple[float, float]:
        """Classes stand in a column at 0, and each node to the left of its children."""
        if not branch.children:
            return 0, root.classes.index(branch.name)
        xs, ys = zip(*map(place, branch.children), strict=True)
        return min(xs) - 1, (ys[0] + ys[-1]) / 2

    for node, entry in scored.items():
        (x, y), scores = place(node), entry["scores"].get(level, {})
        for child in node.children:
            child_x, child_y = place(child)
            axes.plot([x, x, child_x], [y, child_y, child_y], color=GREY, linewidth=1, zorder=0)
            if (recall := scores.get("recall", {}).get(child.name)) is not None:
                axes.text(x + 0.38, child_y - 0.05, f"{recall:.1%}", va="bottom", color=COLOURS[0])
        name = "" if " + " in node.name else f"{_wrap_name(node.name)}\n"
        accuracy = f"\naccuracy {scores['accuracy']:.1%}" if scores else ""
        text = f"{name}{_wrap_name(entry['feature_set'], 14)}{accuracy}"
        axes.text(x, y, text, ha="center", va="center", fontsize=8, bbox=_BOX | {"facecolor": "#f3f5f8"})
    for y, name in enumerate(root.classes):
        chance = "" if np.isnan(overall[name]) else f"   P = {overall[name]:.1%}"
        axes.text(0, y, _wrap_name(name) + chance, va="center", bbox=_BOX | {"facecolor": "white"})
    axes.set(xlim=(place(root)[0] - 0.5, 1), ylim=(len(root.classes) - 0.5, -0.7))
    axes.set_axis_off()
    figure.set_size_inches(min(10.0, 3.2 - 1.8 * place(root)[0]), min(20.0, 0.5 + 0.62 * len(root.classes)))
    return (
        f"Each node's feature set and accuracy, and in blue its recalls, on {level}. "
        "P, a class's overall probability of being named rightly, is the product of the recalls on its path."
    )


@plot(9.6, 4.2)
def node_bars(figure: Figure, nodes: list[dict[str, Any]]) -> str:
    nodes = [node for node in nodes if node["scores"]]
    sets, levels = list(nodes[0]["by_feature_set"]), list(nodes[0]["scores"])
    grid = figure.subplots(len(levels), len(nodes), sharey=True, sharex="col", squeeze=False)
    figure.set_size_inches(min(9.6, 1.5 + 2.4 * len(nodes)), 1.2 + 1.6 * len(levels))
    for row, level in zip(grid, levels, strict=True):
        row[0].set(ylabel="with voting" if level == "cells" else "without voting", ylim=(0, 1.02))
        for axes, node in zip(row, nodes, strict=True):
            for at, name in enumerate(sets):
                scores = node["by_feature_set"][name][level]
                values = {**scores["recall"], "accuracy": scores["accuracy"]}
                places = np.arange(len(values)) + 0.8 * (at + 0.5) / len(sets) - 0.4
                axes.bar(places, list(values.values()), 0.8 / len(sets), color=COLOURS[at])
            axes.set_xticks(range(len(values)), [_wrap_name(name, 10) for name in values], fontsize=7)
    handles = [Patch(color=colour, label=name) for name, colour in zip(sets, COLOURS, strict=False)]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(sets))
    return "For each node, the recall of its branches and its accuracy, by feature set."


@plot(9.6, 2.4)
def embeddings(
    figure: Figure, node: Branch, features: np.ndarray, sides: np.ndarray, masks: dict[str, np.ndarray]
) -> str:
    shown = np.random.default_rng(0).permutation(len(sides))[:EMBEDDED_POINTS]
    figure.set_figwidth(1.8 + 2.6 * len(masks))
    (row,) = figure.subplots(1, len(masks), squeeze=False)
    for axes, (name, mask) in zip(row, masks.items(), strict=True):
        places = tsne(features[shown][:, mask])
        for child in node.children:
            own = places[sides[shown] == child.name]
            axes.scatter(*own.T, s=8, alpha=0.75, linewidths=0, label=f" {_wrap_name(child.name, 16)}")
        axes.set(title=f"{mask.sum()} {name} features", xticks=[], yticks=[])
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), markerscale=2)
    return f"{node.question}: t-SNE of {len(shown)} scored samples."
