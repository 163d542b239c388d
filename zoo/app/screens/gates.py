"""Any column or two as a plot, with gates and populations drawn on it."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from math import inf
from typing import Any

import polars as pl
from nicegui import events, ui

from zoo.app import plot_axes
from zoo.app.canvas import Canvas, CanvasContent, Tool
from zoo.app.document import POPULATIONS
from zoo.app.freshness import mark_name, with_results
from zoo.app.gate_view import HISTOGRAM, Plotted, plot_rules, turn_to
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
from zoo.app.rows import show_rows
from zoo.app.screens import Go
from zoo.app.screens.rules import show_rules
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
from zoo.workflows.batches.gates import Gate
from zoo.workflows.batches.populations import SETTING
from zoo.workflows.batches.shapes import Range
from zoo.workflows.running.results import number_columns

TOOLS: dict[str, tuple[Tool, str]] = {
    "box": ("prompt", "Drag a box, or press Enter at two corners. Click a dot for its cell."),
    "polygon": ("polygon", "Click each corner, and press Enter."),
    "above": ("line", "Drag to a threshold on x. It takes what lies above."),
    "below": ("line", "Drag to a threshold on x. It takes what lies below."),
    "adjust": ("line", "Drag an outline by its inside, a corner or a side."),
}
NOUNS = {"gates": "gate", SETTING: "population"}
MOST_LISTED = 12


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
            turn_to(experiment, key)
        return Gating(experiment, plot["table"])

    def draw(gating: Gating) -> None:
        screens.append(GateScreen(session, go, gating))

    experiment, screens = session.experiment, list[GateScreen]()
    with_results(session, after_run, draw, "columns gates", open_table)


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
        if self._is_old:
            self.gating, self._is_old = Gating(self._experiment, self.gating.name), False
        axes = {name: self._axis(name) for name in (self._plot["x"], self._plot["y"]) if name}
        return plot_rules(self.gating, self._experiment.document, axes, self._plot.get("within"))

    def _show(self, plotted: Plotted | Failure) -> None:
        self._plotted = None if isinstance(plotted, Failure) else plotted
        if isinstance(plotted, Failure):
            self._caption.text = plotted.reason
        else:
            self._caption.text = plotted.caption
            self._canvas.show(CanvasContent.of_figure(plotted.picture), repr(plotted.cloud.axes))
            if self.gating.takes_gates:
                self._offer_parents(plotted)
        self._show_draft(None)
        with self._list.clear():
            settings = self._experiment.document.settings
            show_rules(settings, self._plotted, partial(self._turn, "turn_to"), self._remove)

    def _offer_parents(self, plotted: Plotted) -> None:
        names = [key.removeprefix(POPULATIONS) for key in plotted.chains if key.startswith(POPULATIONS)]
        within = self._plot["within"] = self._plot["within"] if self._plot.get("within") in names else None
        self._within.set_options(
            {"": "All that are kept"} | {name: name for name in names}, value=within or ""
        )
        self._kind.set_enabled(not plotted.parent)
        self._kind.value = SETTING if plotted.parent else self._kind.value

    async def _download(self, kind: str) -> None:
        from zoo.app.gate_plot import gate_plot
        from zoo.report.figures import draw_with_svg

        if plotted := self._plotted:
            drawing = partial(gate_plot, plotted.cloud, plotted.labelled)
            if picture := await compute_or_complain(partial(draw_with_svg, drawing, *plot_axes.SIZE_IN)):
                content = picture.svg if kind == "svg" else picture.content
                ui.download.content(content or b"", mark_name(self._experiment, f"plot.{kind}"))

    # The pointer

    def _trace(self, points: list[list[float]]) -> Chain:
        if not (points and self._plotted):
            return ()
        return self._plotted.trace(plot_axes.to_shares(points), self._plot["tool"], self._kind.value)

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
        if self._plotted:
            find_near = partial(self._plotted.find_near, event.args["point"])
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
        if self._plotted:
            await self._save(
                self._plotted.begin_chain((Range(self._plot["x"], low, high),), self._kind.value)
            )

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
