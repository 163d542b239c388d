"""Any column or two as a plot, with gates and populations drawn on it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from nicegui import events, ui

from zoo.app import plot_axes
from zoo.app.canvas import Canvas, CanvasContent, Tool
from zoo.app.document import GATES, POPULATIONS
from zoo.app.freshness import mark_name, with_results
from zoo.app.gating import (
    Chain,
    Gating,
    Share,
    add_rule,
    key_of,
    list_parts,
    parse_rules,
    remove_rule,
    spell_name,
)
from zoo.app.plot_axes import PlotAxis
from zoo.app.rows import show_rows
from zoo.app.screens import Go
from zoo.app.session import Session
from zoo.app.typed import read_number
from zoo.app.widgets import (
    action,
    ask,
    box,
    choice,
    confirm,
    heading,
    hint,
    icon_action,
    message,
    text_field,
    toggle,
    wrap_value,
)
from zoo.app.wording import column_label
from zoo.app.worker import Latest, complaining, compute_or_complain, succeeds
from zoo.assays.viewing import find_viewer
from zoo.errors import Failure, UserError, listed
from zoo.processing.scales import Axis, Scale
from zoo.report.page import Picture
from zoo.workflows.batches.gates import Gate
from zoo.workflows.batches.populations import SETTING
from zoo.workflows.batches.shapes import Range, Shape
from zoo.workflows.running.results import number_columns

if TYPE_CHECKING:
    from zoo.app.gate_plot import Cloud

TOOLS: dict[str, tuple[Tool, str]] = {
    "box": ("prompt", "Drag a box, or press Enter at two corners. Click a dot for its cell."),
    "polygon": ("polygon", "Click each corner, and press Enter."),
    "above": ("line", "Drag to a threshold on x. It takes what lies above."),
    "below": ("line", "Drag to a threshold on x. It takes what lies below."),
    "adjust": ("line", "Drag an outline by its inside, a corner or a side."),
}
NOUNS = {"gates": "gate", SETTING: "population"}
HISTOGRAM = ""
MOST_GROUPS, MOST_NEAR, MOST_LISTED = 8, 50, 12


@dataclass(frozen=True)
class Plotted:
    cloud: "Cloud"
    picture: Picture
    before: Chain
    """What a new rule comes after."""
    chains: dict[str, Chain]
    shares: dict[str, Share]
    outlines: dict[str, np.ndarray]
    labelled: list[tuple[str, np.ndarray]]


def show(session: Session, go: Go) -> None:
    def after_run(tab: str) -> None:
        """A half-drawn polygon outlasts the run that the gate before it began."""
        screens[0].reload() if screens and screens[0].gating.takes_gates else go(tab)

    def open_table() -> Gating:
        names, plot = experiment.results().table_names, experiment.memory("gates")
        if plot.get("table") not in names:
            usual = find_viewer(experiment.document.assay).plotted[0]
            plot["table"] = min(names, key=lambda name: name != usual)
            with suppress(UserError, IndexError):
                plot["turn_to"] = key_of(next(filter(None, parse_rules(experiment.document)), [])[0])
        if (key := plot.pop("turn_to", None)) in experiment.document.settings:
            _turn_to(session, key)
        return Gating(experiment, plot["table"])

    def draw(gating: Gating) -> None:
        screens.append(GateScreen(session, go, gating))

    experiment, screens = session.experiment, list[GateScreen]()
    with_results(session, after_run, draw, "columns gates", open_table)


def _turn_to(session: Session, key: str) -> None:
    """The table, axes and parent on which a rule shows."""
    experiment, plot = session.experiment, session.experiment.memory("gates")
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


class GateScreen:
    def __init__(self, session: Session, go: Go, gating: Gating) -> None:
        self.gating, self._session, self._experiment, self._go = gating, session, session.experiment, go
        self._plot: dict[str, Any] = self._experiment.memory("gates")
        self._plot.setdefault("scales", {})
        self._plotted: Plotted | None = None
        self._points: list[list[float]] = []
        self._is_old = False
        side = box("side stack")
        with side:
            choice("Table", self._experiment.results().table_names, gating.name, partial(self._turn, "table"))
        if not number_columns(gating.table):
            message("This table has no numbers to plot.", "note")
            return
        with side:
            self._axes_form()
            self._rule_form()
        with box("middle stack tight later busy") as self._middle:
            with box("line"):
                self._tools = toggle({name: name.capitalize() for name in TOOLS}, "box", self._use).props(
                    "dense"
                )
                self._tools.set_visibility(gating.takes_gates)
                box("grow")
                for kind in ("svg", "png"):
                    action(kind.upper(), partial(self._download, kind), "download").props("dense")
            self._advice = ui.label().classes("live").props("role=status")
            self._canvas = Canvas("Plot").on("drawn", self._on_draw).on("picked", self._on_pick)
            self._canvas.on("drafted", self._on_draft, throttle=0.05)
            self._caption = hint("")
        self._list = box("side stack tight")
        self._follow_axes()
        self._latest = Latest(self._draw, self._show, self._middle)
        self._live = Latest(self._count_draft, self._show_draft, self._advice)
        ui.timer(0, self._latest.refresh, once=True)

    def reload(self) -> None:
        self._is_old = True
        with self._middle:
            ui.timer(0, self._latest.refresh, once=True)

    # The forms

    def _axis(self, column: str) -> Axis:
        """With the scale that the user chose."""
        known = self.gating.axes.get(column, Axis(column_label(column)))
        return replace(known, scale=Scale.parse(self._plot["scales"].get(column, str(known.scale))))

    def _axes_form(self) -> None:
        plot, table = self._plot, self.gating.table
        labels = {name: self._axis(name).label for name in number_columns(table)}
        if plot.get("x") not in labels or plot.get("y") not in (*labels, HISTOGRAM):
            usual = find_viewer(self._experiment.document.assay).plotted[1:]
            plot["x"], plot["y"] = plot_axes.choose_columns(table, usual, self.gating.axes)
        self._selects = {}
        for name, options in (("x", labels), ("y", {HISTOGRAM: "None: a histogram"} | labels)):
            with box("stack tight"):
                column = choice(
                    f"{name} axis", options, plot[name], partial(self._move, name), len(labels) > MOST_LISTED
                )
                wrap_value(column)
                self._selects[name] = column, choice(f"{name} scale", {}, None, partial(self._rescale, name))

    def _follow_axes(self) -> None:
        plot = self._plot
        for name, (column, scale) in self._selects.items():
            column.value = own = plot[name]
            scale.set_visibility(bool(own))
            if own:
                chosen, known = str(self._axis(own).scale), self.gating.axes.get(own, Axis(own)).scale
                scale.set_options(
                    {chosen: chosen} | plot_axes.list_scales(self.gating.table[own], known), value=chosen
                )
        tools = {name: name.capitalize() for name in TOOLS if plot["y"] or name != "polygon"}
        tool = plot["tool"] if plot.get("tool") in tools and self.gating.takes_gates else "box"
        self._tools.set_options(tools, value=tool)
        self._use(tool)

    def _rule_form(self) -> None:
        plot = self._plot
        if not self.gating.takes_gates:
            hint("This table has no rows to keep or drop, so it takes no gates.")
            return
        heading("Draw")
        self._within = choice("Within", {"": "All that are kept"}, "", partial(self._move, "within"))
        self._kind = toggle(
            {key: noun.capitalize() for key, noun in NOUNS.items()},
            plot.get("kind", "gates"),
            lambda kind: plot.update(kind=kind),
        )
        self._kind.props("spread dense")
        hint("A gate drops what is outside. A population is only counted.")
        with box("line"):
            low, high = text_field("From").classes("grow"), text_field("To").classes("grow")
        action("Add range", lambda: self._add_range(low.value, high.value), "add").props(
            'title="Of the x axis"'
        )

    def _turn(self, key: str, value: str) -> None:
        self._plot[key] = value
        self._go("Gates")

    async def _move(self, key: str, value: str | None) -> None:
        plot = self._plot
        if value is not None and value != (before := plot.get(key) or ""):
            plot[key] = value
            if plot["x"] == plot["y"] and key != "within":  # the two change places
                plot.update({"y": before} if key == "x" or not before else {"x": before})
            self._follow_axes()
            await self._latest.refresh()

    async def _rescale(self, name: str, scale: str | None) -> None:
        if scale and (column := self._plot[name]) and scale != str(self._axis(column).scale):
            self._plot["scales"][column] = scale
            await self._latest.refresh()

    def _use(self, tool: str) -> None:
        self._plot["tool"] = tool
        self._canvas.use(TOOLS[tool][0] if self.gating.takes_gates else "point")
        self._show_draft(None)

    # The plot

    def _draw(self) -> Plotted:
        from zoo.app.gate_plot import gate_plot

        if self._is_old:
            self.gating, self._is_old = Gating(self._experiment, self.gating.name), False
        chains = self.gating.list_chains(self._experiment.document)
        gates = tuple(chain[-1] for key, chain in chains.items() if key.startswith(GATES))
        before = chains.get(f"{POPULATIONS}{self._plot.get('within')}", gates)
        cloud = self._gather_cloud(self.gating.count(before).inside, shows_dropped=before == gates)
        shares = {key: self.gating.count(chain) for key, chain in chains.items()}
        outlines = {
            key: corners
            for key, chain in chains.items()
            if (chain[:-1] == before or (key.startswith(GATES) and before == gates))
            and (corners := plot_axes.trace_outline(cloud.axes, chain[-1].shapes)) is not None
        }
        labelled = [(f"{chains[key][-1].name} {shares[key].percent}", own) for key, own in outlines.items()]
        return Plotted(cloud, gate_plot(cloud, labelled), before, chains, shares, outlines, labelled)

    def _gather_cloud(self, is_kept: np.ndarray, shows_dropped: bool) -> "Cloud":
        from zoo.app.gate_plot import Cloud

        table = self.gating.table
        columns = [table[name].cast(pl.Float64) for name in (self._plot["x"], self._plot["y"]) if name]
        is_shown = np.all([own.is_finite().fill_null(False).to_numpy() for own in columns], axis=0)
        places = np.flatnonzero(is_shown & (is_kept | shows_dropped))
        axes = [PlotAxis.around(own, (its := self._axis(own.name)).label, its.scale) for own in columns]
        shares = np.array(
            [axis.locate(own.to_numpy()[places]) for axis, own in zip(axes, columns, strict=True)]
        )
        named = (
            table[name].cast(pl.String).fill_null("other") for name in ("label", "treatment") if name in table
        )
        groups = next((own[places] for own in named if 1 < own.n_unique() <= MOST_GROUPS), None)
        return Cloud(axes, shares, places, is_kept[places], groups)

    def _show(self, plotted: Plotted | Failure) -> None:
        self._plotted = None if isinstance(plotted, Failure) else plotted
        if isinstance(plotted, Failure):
            self._caption.text = plotted.reason
        else:
            kept, total = self.gating.count(plotted.before).inside.sum(), len(self.gating.table)
            parent = self._parent
            lacking = kept - plotted.cloud.is_kept.sum()
            self._caption.text = (
                f"{kept:,} of {total:,} rows are {f'in {parent}' if parent else 'kept'}."
                + f" {lacking:,} of them lack a value here." * bool(lacking)
                + " The others are grey." * (not plotted.cloud.is_kept.all())
                + plotted.picture.caption
            )
            self._canvas.show(CanvasContent.of_figure(plotted.picture), repr(plotted.cloud.axes))
            if self.gating.takes_gates:
                names = [
                    key.removeprefix(POPULATIONS) for key in plotted.chains if key.startswith(POPULATIONS)
                ]
                within = self._plot["within"] = (
                    self._plot["within"] if self._plot.get("within") in names else None
                )
                self._within.set_options(
                    {"": "All that are kept"} | dict(zip(names, names, strict=True)), value=within or ""
                )
                self._kind.set_enabled(not parent)
                self._kind.value = SETTING if parent else self._kind.value
        self._show_draft(None)
        with self._list.clear():
            self._list_rules()

    @property
    def _parent(self) -> str | None:
        last = self._plotted.before[-1:] if self._plotted else ()
        return next((rule.name for rule in last if rule.setting == SETTING), None)

    def _list_rules(self) -> None:
        settings = self._experiment.document.settings
        chains, shares = (self._plotted.chains, self._plotted.shares) if self._plotted else ({}, {})
        for prefix in (GATES, POPULATIONS):
            heading(prefix[:-1].capitalize())
            keys = [
                key
                for key in dict.fromkeys([*chains, *settings])
                if key.startswith(prefix) and key in settings
            ]
            hint("None yet." * (not keys))
            for key in keys:
                name, depth = (
                    key.removeprefix(prefix),
                    sum(own.setting == SETTING for own in chains.get(key, ())[:-1]),
                )
                with box("card stack tight gate").style(f"margin-left: {12 * min(depth, 4)}px"):
                    with box("line"):
                        ui.label(name).classes("strong grow")
                        icon_action("visibility", f"Show {name}", partial(self._turn, "turn_to", key))
                        icon_action("delete", f"Remove {name}", partial(self._remove, key))
                    if share := shares.get(key):
                        ui.label(str(share))
                        if prefix == GATES:
                            ui.label(f"{share.among.sum() - share.inside.sum():,} dropped").classes(
                                "key gated"
                            )
                    hint(settings[key]).classes("rule").props["title"] = settings[key]

    async def _download(self, kind: str) -> None:
        from zoo.app.gate_plot import gate_plot
        from zoo.report.figures import draw_with_svg

        if plotted := self._plotted:
            drawing = partial(gate_plot, plotted.cloud, plotted.labelled)
            if picture := await compute_or_complain(partial(draw_with_svg, drawing, *plot_axes.SIZE_IN)):
                content = picture.svg if kind == "svg" else picture.content
                ui.download.content(content or b"", mark_name(self._experiment, f"plot.{kind}"))

    # The pointer

    def _begin_chain(self, shapes: tuple[Shape, ...]) -> Chain:
        if not (shapes and self._plotted):
            return ()
        return (*self._plotted.before, Gate("_new", self.gating.name, shapes, self._kind.value, self._parent))

    def _trace(self, points: list[list[float]]) -> Chain:
        """The rule that these points make or change, after those before it. Empty if there is none."""
        if not (points and (plotted := self._plotted)):
            return ()
        axes, shares, tool = plotted.cloud.axes, plot_axes.to_shares(points), self._plot["tool"]
        if tool != "adjust":
            return self._begin_chain(plot_axes.draw_shapes(axes, tool, shares))
        grips = {
            key: plot_axes.measure_grip(outline, plotted.chains[key][-1].shapes, shares[0])
            for key, outline in plotted.outlines.items()
        }
        if min(grips.values(), default=inf) == inf:
            return ()
        *before, rule = plotted.chains[min(grips, key=grips.__getitem__)]
        shapes = plot_axes.drag_shapes(axes, rule.shapes, shares[0], shares[-1])
        return (*before, replace(rule, shapes=shapes)) if shapes else ()

    async def _on_draft(self, event: events.GenericEventArguments) -> None:
        self._points = event.args["points"]
        await self._live.refresh()

    def _count_draft(self) -> tuple[Gate, Share] | None:
        return (chain[-1], self.gating.count_afresh(chain)) if (chain := self._trace(self._points)) else None

    def _show_draft(self, draft: tuple[Gate, Share] | Failure | None) -> None:
        text, path = TOOLS[self._plot["tool"]][1] if self.gating.takes_gates else "", ""
        if isinstance(draft, tuple) and self._plotted:
            (rule, share), axes = draft, self._plotted.cloud.axes
            text = f"{share}" + f" in {rule.parent}" * (rule.setting == SETTING and bool(rule.parent))
            outline = plot_axes.trace_outline(axes, rule.shapes)
            path = (
                ""
                if outline is None or TOOLS[self._plot["tool"]][0] != "line"
                else plot_axes.to_path(outline)
            )
        self._advice.text = text
        self._advice.classes(**{"add" if isinstance(draft, tuple) else "remove": "counting"})
        if path != self._canvas.props.get("shapes", {}).get("marked", ""):
            self._canvas.add_shape("marked", path)

    async def _on_draw(self, event: events.GenericEventArguments) -> None:
        if chain := self._trace(event.args["points"]):
            with self._middle, complaining():
                if self._plot["tool"] == "adjust":
                    await self._apply(
                        f"Adjust {chain[-1].name}", add_rule(self._experiment.document, chain[-1])
                    )
                else:
                    await self._save(chain)

    async def _on_pick(self, event: events.GenericEventArguments) -> None:
        def find_near() -> np.ndarray:
            at = plot_axes.to_shares([event.args["point"]]).T[: len(cloud.axes)]
            distances = np.linalg.norm(cloud.shares.clip(0, 1) - at, axis=0)
            near = np.flatnonzero(distances < plot_axes.REACH)
            return cloud.places[near[np.argsort(distances[near])[:MOST_NEAR]]]

        if self._plotted:
            cloud = self._plotted.cloud
            if (near := await compute_or_complain(find_near)) is not None and len(near):
                with self._middle:
                    show_rows(self._session, self._go, self.gating.table, pl.Series(near), int(near[0]))

    # The document

    async def _add_range(self, *limits: str) -> None:
        low, high = (
            float(read_number(text)) if text.strip() else end
            for text, end in zip(limits, (-inf, inf), strict=True)
        )
        if low > high or (low, high) == (-inf, inf):
            raise UserError("Give one or both limits of the x axis as numbers, the lower first.")
        if chain := self._begin_chain((Range(self._plot["x"], low, high),)):
            await self._save(chain)

    async def _save(self, chain: Chain) -> None:
        rule, settings = chain[-1], self._experiment.document.settings
        noun, share = NOUNS[rule.setting], await compute_or_complain(partial(self.gating.count_afresh, chain))
        free = next(name for n in count(1) if f"{rule.setting}.{(name := f'{noun}_{n}')}" not in settings)
        while share and (
            typed := await ask(f"Name this {noun}", "Name", free, f"Save {noun}", f"{share}. {rule.rule}")
        ):
            rule, free = replace(rule, name=spell_name(typed, rule.setting)), typed
            earlier = settings.get(key_of(rule))
            if earlier and not await confirm(
                f"Replace the {noun} {rule.name}?", f"It is now {earlier}", "Replace"
            ):
                return
            with complaining():  # and ask again, so that the shape is not lost
                if rule.setting == SETTING and rule.name in self.gating.own_columns:
                    raise UserError(f"The table has a column {rule.name}. Choose another name.")
                await self._apply(f"Draw the {noun} {rule.name}", add_rule(self._experiment.document, rule))
                return

    async def _remove(self, key: str) -> None:
        document, name = self._experiment.document, key.partition(".")[2]
        parts = list_parts(document, name) if key.startswith(POPULATIONS) else []
        if not parts or await confirm(f"Remove {name}?", f"Its parts go with it: {listed(parts)}.", "Remove"):
            await self._apply(f"Remove {name}", remove_rule(document, key))

    async def _apply(self, step: str, settings: dict[str, str]) -> None:
        """Gates redo no input, so the tables can follow at once."""
        self._experiment.edit(step, settings=settings)
        await self._latest.refresh()
        await succeeds(self._experiment.restart)
