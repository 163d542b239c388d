"""What the Gates screen shows of a table, and what a gesture on that plot means."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from zoo.app import plot_axes
from zoo.app.document import GATES, POPULATIONS, Document
from zoo.app.experiment import Experiment
from zoo.app.gating import Chain, Gating, Share
from zoo.app.plot_axes import PlotAxis
from zoo.processing.scales import Axis
from zoo.report.page import Picture
from zoo.workflows.batches.gates import Gate
from zoo.workflows.batches.populations import SETTING
from zoo.workflows.batches.shapes import Shape

if TYPE_CHECKING:
    from zoo.app.gate_plot import Cloud

HISTOGRAM = ""
"""In place of the y axis's column."""
MOST_GROUPS, MOST_NEAR = 8, 50


@dataclass(frozen=True)
class Plotted:
    table: str
    is_kept: np.ndarray
    """For each of the table's rows, whether it is inside all of ``before``."""
    cloud: "Cloud"
    picture: Picture
    before: Chain
    """What a new rule comes after."""
    chains: dict[str, Chain]
    shares: dict[str, Share]
    outlines: dict[str, np.ndarray]
    labelled: list[tuple[str, np.ndarray]]

    @property
    def parent(self) -> str | None:
        """The population within which a new one is drawn."""
        return next((rule.name for rule in self.before[-1:] if rule.setting == SETTING), None)

    @property
    def caption(self) -> str:
        kept, where = self.is_kept.sum(), f"in {self.parent}" if self.parent else "kept"
        lacking = kept - self.cloud.is_kept.sum()
        return (
            f"{kept:,} of {len(self.is_kept):,} rows are {where}."
            + f" {lacking:,} of them lack a value here." * bool(lacking)
            + " The others are grey." * (not self.cloud.is_kept.all())
            + self.picture.caption
        )

    def begin_chain(self, shapes: tuple[Shape, ...], setting: str) -> Chain:
        """A new gate or population, after those before it. Empty without ``shapes``."""
        return (*self.before, Gate("_new", self.table, shapes, setting, self.parent)) if shapes else ()

    def trace(self, shares: np.ndarray, tool: str, setting: str) -> Chain:
        """The rule that the pointer's path makes or changes, after those before it. It may be empty."""
        axes = self.cloud.axes
        if tool != "adjust":
            return self.begin_chain(plot_axes.draw_shapes(axes, tool, shares), setting)
        grips = {
            key: plot_axes.measure_grip(outline, self.chains[key][-1].shapes, shares[0])
            for key, outline in self.outlines.items()
        }
        if min(grips.values(), default=inf) == inf:
            return ()
        *before, rule = self.chains[min(grips, key=grips.__getitem__)]
        shapes = plot_axes.drag_shapes(axes, rule.shapes, shares[0], shares[-1])
        return (*before, replace(rule, shapes=shapes)) if shapes else ()

    def find_near(self, point: Sequence[float]) -> np.ndarray:
        """The table's rows about a point of the canvas, the nearest first."""
        at = plot_axes.to_shares([point]).T[: len(self.cloud.axes)]
        distances = np.linalg.norm(self.cloud.shares.clip(0, 1) - at, axis=0)
        near = np.flatnonzero(distances < plot_axes.REACH)
        return self.cloud.places[near[np.argsort(distances[near])[:MOST_NEAR]]]


def plot_rules(gating: Gating, document: Document, axes: Mapping[str, Axis], within: str | None) -> Plotted:
    """The rows of the population ``within``, or all, on one or two columns, with the rules there."""
    from zoo.app.gate_plot import gate_plot

    chains = gating.list_chains(document)
    gates = tuple(chain[-1] for key, chain in chains.items() if key.startswith(GATES))
    before = chains.get(f"{POPULATIONS}{within}", gates)
    is_kept = gating.count(before).inside
    cloud = _gather_cloud(gating.table, axes, is_kept, shows_dropped=before == gates)
    shares = {key: gating.count(chain) for key, chain in chains.items()}
    outlines = {
        key: corners
        for key, chain in chains.items()
        if (chain[:-1] == before or (key.startswith(GATES) and before == gates))
        and (corners := plot_axes.trace_outline(cloud.axes, chain[-1].shapes)) is not None
    }
    labelled = [(f"{chains[key][-1].name} {shares[key].percent}", own) for key, own in outlines.items()]
    picture = gate_plot(cloud, labelled)
    return Plotted(gating.name, is_kept, cloud, picture, before, chains, shares, outlines, labelled)


def turn_to(experiment: Experiment, key: str) -> None:
    """Remember the table, axes and parent on which a rule shows."""
    plot = experiment.memory("gates")
    for name in dict.fromkeys([plot["table"], *experiment.results().table_names]):
        if "kept" in experiment.results().list_columns(name) and (
            chain := Gating(experiment, name).list_chains(experiment.document).get(key)
        ):
            rule = chain[-1]
            scales = {
                column: scale
                for own in rule.shapes
                for column, scale in zip(own.columns, own.scales, strict=True)
            }
            plot.update(zip("xy", [*scales, HISTOGRAM], strict=False), table=name)
            plot["within"] = rule.parent if rule.setting == SETTING else None
            plot.setdefault("scales", {}).update({own: str(scale) for own, scale in scales.items() if scale})
            return


def _gather_cloud(
    table: pl.DataFrame, axes: Mapping[str, Axis], is_kept: np.ndarray, shows_dropped: bool
) -> "Cloud":
    from zoo.app.gate_plot import Cloud

    columns = [table[name].cast(pl.Float64) for name in axes]
    is_shown = np.all([own.is_finite().fill_null(False).to_numpy() for own in columns], axis=0)
    places = np.flatnonzero(is_shown & (is_kept | shows_dropped))
    drawn = [PlotAxis.around(own, axes[own.name].label, axes[own.name].scale) for own in columns]
    shares = np.array([axis.locate(own.to_numpy()[places]) for axis, own in zip(drawn, columns, strict=True)])
    named = (
        table[name].cast(pl.String).fill_null("other") for name in ("label", "treatment") if name in table
    )
    groups = next((own[places] for own in named if 1 < own.n_unique() <= MOST_GROUPS), None)
    return Cloud(drawn, shares, places, is_kept[places], groups)
