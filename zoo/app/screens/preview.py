"""The settings beside one input, which follows them and can be corrected."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, cast

import polars as pl
from nicegui import events, ui

from zoo.app.canvas import Canvas, CanvasContent, Tool, best_plane
from zoo.app.form import settings_panel
from zoo.app.screens import Go
from zoo.app.screens.corrections import corrections_panel, exclude
from zoo.app.session import Session
from zoo.app.widgets import (
    action,
    box,
    choice,
    facts,
    heading,
    hint,
    icon_action,
    message,
    short_names,
    toggle,
)
from zoo.app.worker import Latest
from zoo.assays.base import EXCLUDED
from zoo.assays.viewing import Chart, Field, Preview
from zoo.errors import Failure
from zoo.plates.treatments import POSITION_KEYS
from zoo.processing.instances.corrections import object_at
from zoo.workflows.batches.corrections import Edit
from zoo.workflows.batches.gates import drop_rows

TOOLS: dict[str, tuple[Tool, str]] = {
    "inspect": (
        "pick",
        "Click an object for its measures. Scroll to zoom, drag to move, double-click to fit.",
    ),
    "delete": ("pick", "Click an object to delete it."),
    "add": ("outline", "Drag around the missing object, or click its corners and press Enter."),
    "redraw": ("outline", "Draw the right outline over the wrong one."),
}


@dataclass(frozen=True)
class Shown:
    file: str
    preview: Preview
    index: int
    view: Field | Chart
    plane: int
    drawing: CanvasContent


class Stepper:
    """A slider with buttons for single steps. It hides while there is nothing to step through."""

    def __init__(self, on_step: Callable[[int], Awaitable[None]]) -> None:
        self._on_step = on_step
        with box("line stepper") as self._line:
            self._label = ui.label()
            self._back = icon_action("chevron_left", "Previous", lambda: self._step(self._slider.value - 1))
            self._slider = ui.slider(min=0, max=1, value=0).classes("grow").props("dense")
            self._slider.on("update:model-value", lambda event: self._step(event.args), [None], throttle=0.1)
            self._on = icon_action("chevron_right", "Next", lambda: self._step(self._slider.value + 1))
        self._line.set_visibility(False)

    def show(self, noun: str, index: int, length: int, is_settled: bool, counts_from: int = 1) -> None:
        self._line.set_visibility(length > 1)
        self._label.text = f"{noun.capitalize()} {index + counts_from:,} of {length - 1 + counts_from:,}"
        self._back.props["aria-label"], self._on.props["aria-label"] = f"Previous {noun}", f"Next {noun}"
        self._slider.props["max"] = max(1, length - 1)
        if is_settled:
            self._slider.value = index

    async def _step(self, index: int) -> None:
        if 0 <= index <= self._slider.props["max"]:
            self._slider.value = index
            await self._on_step(index)


class PreviewScreen:
    def __init__(self, session: Session, go: Go) -> None:
        self._session, self._project, self._at = session, session.experiment, session.experiment.position
        self._shown: Shown | None = None
        self._marked: int | None = None
        self._names: dict[str, str] = {}
        with box("columns preview"):
            with box("side stack"):
                heading("Settings")
                settings_panel(session, self._on_change)
            with box("middle stack tight later busy") as middle:
                self._stage()
            with box("side stack"):
                self._panel = box("stack grow")
                action("On to the batch", lambda: go("Run"), "arrow_forward", main=True)
        self._latest = Latest(self._look, self._show, middle)
        ui.timer(0, self._latest.refresh, once=True)

    def _stage(self) -> None:
        with box("line"):
            self._files = choice("File", {}, None, self._open, searches=True).classes("grow")
            icon_action("chevron_left", "Previous file", partial(self._step_file, -1))
            icon_action("chevron_right", "Next file", partial(self._step_file, 1))
            self._tools = toggle({tool: tool.capitalize() for tool in TOOLS}, self._at.tool, self._use)
        self._problem = box()
        self._canvas = Canvas("Preview").on("picked", self._on_pick).on("drawn", self._on_draw)
        self._views, self._planes = Stepper(self._to_view), Stepper(self._to_plane)
        self._advice = hint("")
        self._use(self._at.tool)

    def _look(self) -> Shown:
        at, previews = self._at, self._project.previews()
        self._names = short_names(previews.files)
        file = at.file = at.file if at.file in previews.files else next(iter(previews.files))
        preview = previews.of(file)
        index = preview.first() if at.view is None else min(at.view, preview.length - 1)
        view = previews.apply_gates(previews.view(file, index, self._project.document.edits))
        view = self._with_exclusions(file, view)
        planes = len(view.labels) if isinstance(view, Field) else 1
        plane = best_plane(view) if at.plane is None else min(at.plane, planes - 1)
        return Shown(file, preview, index, view, plane, CanvasContent.of_view(view, plane, self._marked))

    def _with_exclusions(self, file: str, view: Field | Chart) -> Field | Chart:
        for entry, place in product(self._project.document.exclusions, _places(file, view)):
            if entry == place | {"reason": entry["reason"]} and "kept" in view.objects:
                objects = drop_rows(view.objects, pl.lit(True), EXCLUDED + entry["reason"])
                view = replace(view, objects=objects)
        return view

    def _show(self, shown: Shown | Failure) -> None:
        if (self._files.options, self._files.value) != (self._names, self._at.file):
            self._files.set_options(self._names, value=self._at.file)
        self._shown = None if isinstance(shown, Failure) else shown
        is_field = self._shown is not None and isinstance(self._shown.view, Field)
        self._canvas.set_visibility(self._shown is not None)
        self._tools.set_visibility(is_field)
        self._advice.set_visibility(is_field)
        with self._problem.clear():
            if isinstance(shown, Failure):
                message(shown)
                if self._at.view is None:  # else the user has to be able to step past a bad frame
                    self._views.show("", 0, 0, True)
                self._planes.show("", 0, 0, True)
            else:
                at, planes = self._at, len(shown.view.labels) if isinstance(shown.view, Field) else 1
                if at.file == shown.file:  # stay here when a setting changes
                    at.view = shown.index if at.view is None else at.view
                    at.plane = shown.plane if at.plane is None else at.plane
                self._canvas.show(shown.drawing)
                self._canvas.use(TOOLS[at.tool][0] if is_field else "pick")
                views, is_settled = shown.preview, at.view == shown.index
                self._views.show(views.step, shown.index, views.length, is_settled, views.counts_from)
                self._planes.show("plane", shown.plane, planes, at.plane == shown.plane)
        with self._panel.clear():
            if self._shown:
                self._objects(self._shown.view)
            if file := self._at.file:
                self._exclusions(file)
            can_count = True
            corrections_panel(self._session, self._on_change, can_count)

    def _objects(self, view: Field | Chart) -> None:
        heading(f"{view.objects['kept'].sum():,} kept" if "kept" in view.objects else "This view")
        hint(view.caption).set_visibility(bool(view.caption))
        if "kept" not in view.objects:
            return
        dropped = view.objects.filter(~pl.col("kept"))
        for reason, count in dropped.group_by("reason").len().sort("reason").rows():
            ui.label(f"{count:,} dropped: {reason}").classes("key dropped")
        if "drawn" in view.objects and (count := view.objects["drawn"].sum()):
            ui.label(f"{count:,} drawn by you").classes("key drawn")
        if self._marked and len(marked := view.objects.filter(id=self._marked)):
            facts(marked.drop("drawn", "id", "kept", strict=False).row(0, named=True))

    def _exclusions(self, file: str) -> None:
        shown = self._shown
        for place in _places(file, shown.view if shown else None):
            noun = shown.preview.step if shown and place != {"file": file} else "file"
            noun = next((name for name in POSITION_KEYS if name in place), noun)
            exclude(self._project, noun, place, self._latest.refresh)

    def _use(self, tool: str) -> None:
        self._at.tool = tool
        self._canvas.use(TOOLS[tool][0])
        self._advice.text = TOOLS[tool][1]

    async def _on_change(self) -> None:
        self._marked = None
        await self._latest.refresh()

    async def _open(self, file: str | None) -> None:
        if file and file != self._at.file:
            self._at.file, self._at.view, self._at.plane = file, None, None
            await self._on_change()

    async def _step_file(self, step: int) -> None:
        if self._at.file in (files := list(self._names)):
            self._files.value = files[(files.index(self._at.file) + step) % len(files)]

    async def _to_view(self, index: int) -> None:
        self._at.view = index
        await self._on_change()

    async def _to_plane(self, plane: int) -> None:
        self._at.plane = plane
        await self._latest.refresh()

    async def _on_pick(self, event: events.GenericEventArguments) -> None:
        if not (shown := self._shown) or not isinstance(shown.view, Field):
            return
        number = object_at(shown.view.labels[shown.plane], *event.args["point"])
        if self._at.tool == "delete" and number:
            await self._edit([event.args["point"]])
        else:
            self._marked = number or None
            await self._latest.refresh()

    async def _on_draw(self, event: events.GenericEventArguments) -> None:
        await self._edit(event.args["points"])

    async def _edit(self, points: list[list[float]]) -> None:
        if (shown := self._shown) and isinstance(shown.view, Field):
            stroke = [(round(x, 2), round(y, 2)) for x, y in points]
            tool = cast(Any, self._at.tool)
            edit = Edit(shown.file, shown.index, shown.plane, shown.view.labels.shape, tool, stroke)
            self._project.edit("Correct an outline", edits=[*self._project.document.edits, edit])
            await self._on_change()


def _places(file: str, view: Field | Chart | None) -> list[dict[str, str]]:
    """What can be excluded here, as the cells of an exclusion."""
    part = {name: str(value) for name, value in view.place.items()} if view else {}
    return [{"file": file}, part] if part else [{"file": file}]


show = PreviewScreen
