"""Any two columns as dots, and gates drawn around those to keep."""

from dataclasses import dataclass
from functools import partial
from itertools import count
from math import inf
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import polars as pl
from nicegui import events, ui

from zoo.app.canvas import Canvas, CanvasContent
from zoo.app.document import GATES
from zoo.app.freshness import mark_name, with_results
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
    save_buttons,
    text_field,
    toggle,
)
from zoo.app.wording import column_label
from zoo.app.worker import Latest, complain, succeeds
from zoo.assays.base import GATED, Tables
from zoo.assays.viewing import find_viewer
from zoo.errors import Failure, UserError
from zoo.processing.scales import LOG
from zoo.workflows.batches.gates import Gate, Polygon, Range, gateable_columns, parse_gates
from zoo.workflows.running.results import number_columns

if TYPE_CHECKING:
    from zoo.app.drawing import DotAxes

ADVICE = {
    "box": "Drag a box around the dots to keep.",
    "polygon": "Click each corner around the dots to keep, and press Enter.",
}


@dataclass(frozen=True)
class Plotted:
    drawing: CanvasContent
    axes: "DotAxes"
    dropped: dict[str, int]
    """Rows, by reason."""


def show(session: Session, go: Go) -> None:
    with_results(session, go, partial(GateScreen, session, go), "columns gates")


class GateScreen:
    def __init__(self, session: Session, go: Go, tables: Tables) -> None:
        self._experiment, self._go, self._plot = session.experiment, go, session.experiment.memory("gates")
        self._tables = {name: table for name, table in tables.items() if number_columns(table)}
        if not self._tables:
            message("No table of these results has numbers to plot.", "note")
            return
        if not self._plot:
            plotted = find_viewer(self._experiment.document.assay).plotted
            self._plot.update(zip(("table", "x", "y"), plotted, strict=True))
            for name in list(self._experiment.document.gates)[:1]:
                self._turn_to(name)
        if self._plot["table"] not in self._tables:
            gateable = [name for name, table in self._tables.items() if gateable_columns(table)]
            self._plot["table"] = min(gateable or self._tables, key=lambda name: len(tables[name]))
        self._table = self._tables[self._plot["table"]]
        with box("side stack"):
            self._axes_form()
        with box("middle stack tight later busy") as middle:
            with box("line"):
                self._advice = hint("").classes("grow")
                save_buttons(
                    lambda kind: mark_name(self._experiment, f"plot.{kind}"),
                    lambda: self._plotted.drawing.picture,
                )
            self._canvas = Canvas("Plot").on("drawn", self._on_draw)
            self._caption = hint("")
        self._list = box("side stack")
        self._use(self._plot.setdefault("tool", "box"))
        self._latest = Latest(self._draw, self._show, middle)
        ui.timer(0, self._latest.refresh, once=True)

    def _axes_form(self) -> None:
        plot, columns = self._plot, number_columns(self._table)
        varied = sorted(columns, key=lambda name: -self._table[name].head(10_000).n_unique())
        heading("Plot")
        choice("Table", list(self._tables), plot["table"], self._change_table)
        for axis, other in ("xy", "yx"):
            if plot.get(axis) not in columns:
                plot[axis] = min(varied, key=lambda name: name == plot.get(other))
            with box("line"):
                labels = {name: column_label(name) for name in columns}
                choice(f"{axis} axis", labels, plot[axis], partial(self._change, axis)).classes("grow")
                log = ui.checkbox("log", value=bool(plot.get(f"log_{axis}"))).props("dense")
                log.on_value_change(lambda event, axis=axis: self._change(f"log_{axis}", "log" * event.value))
        if not gateable_columns(self._table):
            hint("This table has no rows to keep or drop, so it takes no gates.")
            return
        heading("Draw a gate")
        toggle({"box": "Box", "polygon": "Polygon"}, plot.get("tool", "box"), self._use).props("spread")
        heading("Or type a range of x")
        with box("line"):
            low, high = text_field("From").classes("grow"), text_field("To").classes("grow")
        action("Add range", lambda: self._add_range(low.value, high.value), "add")

    async def _add_range(self, *limits: str) -> None:
        low, high = (read_number(text) if text.strip() else "" for text in limits)
        await self._save(f"{self._plot['x']} in {low}..{high}")

    def _turn_to(self, name: str) -> None:
        """The table and axes on which a gate shows."""
        gate = Gate.parse(name, self._experiment.document.gates[name])
        columns = [column for shape in gate.shapes for column in shape.columns]
        polygons = (shape for shape in gate.shapes if isinstance(shape, Polygon))
        logs = next(([scale == LOG for scale in shape.scales] for shape in polygons), [False, False])
        self._plot.update(zip("xy", columns, strict=False), table=gate.table or self._plot["table"])
        self._plot.update({f"log_{axis}": "log" * log for axis, log in zip("xy", logs, strict=True)})

    def _show_gate(self, name: str) -> None:
        self._turn_to(name)
        self._go("Gates")

    def _draw(self) -> Plotted:
        from zoo.app.drawing import DotAxes, dot_plot

        plot, table = self._plot, self._table
        axes = DotAxes((plot["x"], plot["y"]), (bool(plot.get("log_x")), bool(plot.get("log_y"))))
        gates = [
            gate for gate in parse_gates(self._experiment.document.gates) if gate.fits(plot["table"], table)
        ]
        table = _undo_gates(table)
        for gate in gates:
            table = gate.apply(table)
        outlines = [(gate.name, corners) for gate in gates if (corners := _corners(gate, axes)) is not None]
        dropped = dict(table.filter(~pl.col("kept")).group_by("reason").len().rows())
        return Plotted(CanvasContent.of_figure(dot_plot(table, axes, outlines)), axes, dropped)

    def _show(self, plotted: Plotted | Failure) -> None:
        dropped = {}
        if isinstance(plotted, Failure):
            self._caption.text = plotted.reason
        else:
            self._plotted, dropped = plotted, plotted.dropped
            self._caption.text = plotted.drawing.picture.caption
            self._canvas.show(plotted.drawing)
        with self._list.clear():
            heading("Gates")
            hint("A gate keeps what is inside it. It is a setting, and the reason of each row that it drops.")
            for name, rule in self._experiment.document.gates.items():
                with box("card stack tight gate"):
                    with box("line"):
                        ui.label(name).classes("strong grow")
                        icon_action("visibility", f"Show {name}", partial(self._show_gate, name))
                        icon_action("delete", f"Remove {name}", partial(self._remove, name))
                    hint(rule)
                    if GATED + name in dropped:
                        ui.label(f"{dropped[GATED + name]:,} dropped").classes("key gated")

    def _use(self, tool: str) -> None:
        self._plot["tool"], takes_gates = tool, bool(gateable_columns(self._table))
        self._canvas.use(cast(Any, tool) if takes_gates else "pick")
        self._advice.text = ADVICE[tool] * takes_gates

    def _change_table(self, name: str) -> None:
        self._plot["table"] = name
        self._go("Gates")

    async def _change(self, key: str, value: str) -> None:
        self._plot[key] = value
        await self._latest.refresh()

    async def _on_draw(self, event: events.GenericEventArguments) -> None:
        drawing, axes = self._plotted.drawing, self._plotted.axes
        shares = np.array(event.args["points"]) / (drawing.width, drawing.height)
        corners = _round_corners(axes.values(shares))
        ranges = tuple(map(Range, axes.columns, corners.min(axis=0), corners.max(axis=0)))
        polygon = Polygon(axes.columns, tuple(map(tuple, corners)), axes.scales)
        await self._save(Gate("", None, ranges if self._plot["tool"] == "box" else (polygon,)).rule)

    async def _save(self, rule: str) -> None:
        rule = f"{self._plot['table']}: {rule}"
        try:
            Gate.parse("", rule)
        except UserError:
            complain("Give one or both limits as numbers, the lower first.")
            return
        free = next(f"gate_{n}" for n in count(1) if f"gate_{n}" not in self._experiment.document.gates)
        if not (name := await ask("Name this gate", "Name", free, "Save gate", rule)):
            return
        earlier = self._experiment.document.gates.get(name := name.replace("=", " "))
        if not earlier or await confirm(f"Replace the gate {name}?", f"It is now {earlier}", "Replace"):
            self._experiment.set(GATES + name, rule, "Draw a gate")
            await self._apply()

    async def _remove(self, name: str) -> None:
        self._experiment.set(GATES + name, None, "Remove a gate")
        await self._apply()

    async def _apply(self) -> None:
        """Gates redo no input, so the tables can follow at once."""
        await succeeds(self._experiment.restart)
        self._go("Gates")


def _undo_gates(table: pl.DataFrame) -> pl.DataFrame:
    """As it was before the gates of the last run."""
    if not gateable_columns(table):
        return table.with_columns(kept=True, reason=pl.lit(None, pl.String))
    was_gated = pl.col("reason").str.starts_with(GATED).fill_null(False)
    return table.with_columns(pl.col("kept") | was_gated, pl.when(~was_gated).then("reason"))


def _corners(gate: Gate, axes: "DotAxes") -> np.ndarray | None:
    """A gate's outline, if it can be drawn on these axes."""
    limits = dict.fromkeys(axes.columns, (-inf, inf))
    scales = axes.columns, axes.scales
    for shape in gate.shapes:
        if isinstance(shape, Polygon) and (shape.columns, shape.scales) == scales:
            return np.array(shape.corners)
        if isinstance(shape, Range) and shape.column in limits:
            limits[shape.column] = shape.low, shape.high
    (left, right), (bottom, top) = (limits[column] for column in axes.columns)
    corners = np.array([(left, bottom), (right, bottom), (right, top), (left, top)])
    return corners if np.isfinite(corners).any() else None


def _round_corners(corners: np.ndarray) -> np.ndarray:
    """To the fewest digits that keep the shape, so that the setting stays readable."""
    with np.errstate(divide="ignore", invalid="ignore"):
        finer = np.nan_to_num(np.log10(np.abs(corners).max(axis=0) / np.ptp(corners, axis=0)), posinf=0)
    digits = 3 + finer.clip(0, 12).round().astype(int)
    return np.array(
        [[float(f"{value:.{n}g}") for value, n in zip(row, digits, strict=True)] for row in corners]
    )
