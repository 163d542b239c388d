"""One input on a canvas, with its planes and time points. Any screen can open a ``ViewerDialog``."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nicegui import events, ui

from zoo.app.canvas import Canvas, CanvasContent, best_plane
from zoo.app.experiment import Position
from zoo.app.screens import Go
from zoo.app.session import Session
from zoo.app.widgets import action, box, facts, heading, hint, icon_action, message, popup
from zoo.app.worker import Latest
from zoo.assays.viewing import Chart, Field, Preview, Row
from zoo.errors import Failure
from zoo.io.annotations.edits import Edit
from zoo.processing.instances.corrections import object_at
from zoo.workflows.batches.preview import Previews

Refresh = Callable[[], Awaitable[None]]


@dataclass(frozen=True)
class Shown:
    file: str
    preview: Preview
    index: int
    view: Field | Chart
    plane: int
    marked: int | None
    drawing: CanvasContent

    @classmethod
    def at(
        cls,
        at: Position,
        previews: Previews,
        edits: Sequence[Edit] = (),
        adjust: Callable[[str, Field | Chart], Field | Chart] = lambda file, view: view,
        crops: bool = False,
    ) -> "Shown":
        """Slow. It chooses any view and plane that ``at`` leaves open, and ``crops`` to a marked object."""
        at, file = replace(at), str(at.file)  # the user may move on meanwhile
        preview = previews.of(file, edits)
        index = preview.first() if at.view is None else min(at.view, preview.length - 1)
        view = adjust(file, previews.apply_gates(previews.view(file, index, edits)))
        planes = len(view.labels) if isinstance(view, Field) else 1
        plane = best_plane(view, at.marked) if at.plane is None else min(at.plane, planes - 1)
        return cls(
            file, preview, index, view, plane, at.marked, CanvasContent.of_view(view, plane, at.marked, crops)
        )

    def show_marked(self) -> None:
        if self.marked is not None and "id" in (objects := self.view.objects):
            for row in objects.filter(id=self.marked).iter_rows(named=True):
                facts({name: value for name, value in row.items() if name not in ("id", "kept")})


class Stepper:
    """A slider with buttons for single steps. It hides while there is nothing to step through."""

    def __init__(self, on_step: Callable[[int], Awaitable[None]]) -> None:
        self._on_step, self._length = on_step, 0
        with box("line stepper") as self._line:
            self._label = ui.label()
            self._back = icon_action("chevron_left", "Previous", lambda: self.step(-1))
            self._slider = ui.slider(min=0, max=1, value=0).classes("grow").props("dense")
            self._slider.on("update:model-value", lambda event: self._move(event.args), [None], throttle=0.1)
            self._on = icon_action("chevron_right", "Next", lambda: self.step(1))
        self.hide()

    def show(self, noun: str, text: str, index: int | None, length: int) -> None:
        """Without an ``index`` the slider stays where the user has since moved it."""
        self._line.set_visibility(length > 1)
        self._label.text, self._length = text, length
        self._back.props["aria-label"], self._on.props["aria-label"] = f"Previous {noun}", f"Next {noun}"
        self._slider.props.update({"max": max(1, length - 1), "aria-label": noun.capitalize()})
        if index is not None:
            self._slider.value = index

    def hide(self) -> None:
        self.show("", "", None, 0)

    async def step(self, by: int) -> None:
        await self._move(int(self._slider.value or 0) + by)

    async def _move(self, index: int) -> None:
        if 0 <= index < self._length:
            self._slider.value = index
            await self._on_step(index)


class ImageViewer:
    """It moves ``at`` as the user steps and clicks, and then asks its owner to ``refresh``."""

    def __init__(self, label: str, at: Position, refresh: Refresh, memory: dict[str, Any]) -> None:
        self.shown: Shown | None = None
        self._at, self._refresh = at, refresh
        self._problem = box()
        self.canvas = Canvas(label, memory)
        with box("line steps-of"):
            self._views, self._planes = Stepper(self._to_view), Stepper(self._to_plane)
        self.canvas.set_visibility(False)
        on_keys(self._on_key)

    def show(self, shown: Shown | Failure) -> None:
        at, self.shown = self._at, None if isinstance(shown, Failure) else shown
        self.canvas.set_visibility(self.shown is not None)
        self._problem.clear()
        if isinstance(shown, Failure):
            with self._problem:
                message(shown)
            if at.view is None:  # else the user has to be able to step past a bad frame
                self._views.hide()
            self._planes.hide()
            return
        if at.file == shown.file:  # stay here when a setting changes
            at.view = shown.index if at.view is None else at.view
            at.plane = shown.plane if at.plane is None else at.plane
        self.canvas.show(shown.drawing, shown.file, f"{shown.index} {shown.plane}")
        noun, length, first = shown.preview.step, shown.preview.length, shown.preview.counts_from
        place = f"{shown.index + 1:,} of {length:,}"
        text = f"{noun.capitalize()} " + (place if first == 1 else f"{shown.index + first:,} ({place})")
        self._views.show(
            noun, text, shown.index if min(at.view or 0, length - 1) == shown.index else None, length
        )
        if isinstance(view := shown.view, Field):
            plane = shown.plane if min(at.plane or 0, len(view.labels) - 1) == shown.plane else None
            self._planes.show("plane", name_plane(view, shown.plane), plane, len(view.labels))
        else:
            self._planes.hide()

    async def mark(self, event: events.GenericEventArguments) -> None:
        """The object that was ``picked``."""
        if self.shown and isinstance(view := self.shown.view, Field):
            self._at.marked = object_at(view.labels[self.shown.plane], *event.args["point"]) or None
            await self._refresh()

    async def _on_key(self, key: str) -> None:
        if key == "h":
            self.canvas.classes(toggle="bare")
        elif key in (",", "<", ".", ">"):
            await self._planes.step(1 if key in ".>" else -1)
        elif key in ("pageup", "pagedown"):
            await self._views.step(1 if key == "pagedown" else -1)

    async def _to_view(self, index: int) -> None:
        self._at.view, self._at.marked = index, None
        await self._refresh()

    async def _to_plane(self, plane: int) -> None:
        self._at.plane = plane
        await self._refresh()


def on_keys(then: Callable[[str], Awaitable[None]]) -> None:
    """Plain keys, in lower case, unless the user is typing in a field."""

    async def forward(event: events.KeyEventArguments) -> None:
        held = event.modifiers
        if event.action.keydown and not (held.ctrl or held.meta or held.alt):
            await then(event.key.name.lower())

    ui.keyboard(forward, ignore=["input", "select", "textarea"])


def name_plane(field: Field, plane: int) -> str:
    """As Fiji does: planes count from 1, and the coordinate z, which the tables have, from 0."""
    planes, first = field.planes or len(field.labels), plane * field.depth
    if (last := min(first + field.depth, planes)) > first + 1:
        return f"Planes {first + 1} to {last} of {planes}"
    return f"Plane {first + 1} of {planes} (z = {first})"


class ViewerDialog:
    """It shows inputs as the last run saw them, or as the present settings do if there was none."""

    def __init__(self, session: Session, go: Go) -> None:
        self._experiment, self._go, self._at = session.experiment, go, Position()
        self._row: Row | None = None
        self._rows_cell: int | None = None
        self._is_new = True
        self.dialog, content = popup("viewer")
        with content:
            with box("line"):
                self._title = heading("").classes("grow")
                self.header = box("line")
                self._to_preview = action("Open in Preview", self._open_preview, "edit")
                icon_action("close", "Close", self.dialog.close)
            with box("columns picture"):
                with box("stack tight later busy") as self._place:
                    self._latest = Latest(self._look, self._show, self._place)
                    memory = self._experiment.memory("viewer")
                    self._viewer = ImageViewer("The input", self._at, self._latest.refresh, memory)
                    self._viewer.canvas.on("picked", self._viewer.mark)
                self._details = box("stack tight scrolls")

    def open(self, row: Row) -> None:
        """Go to the place of a row of the results."""
        vars(self._at).update(vars(Position()))
        self._row, self._is_new = row, True
        with self._place:
            ui.timer(0, self._latest.refresh, once=True)

    def _look(self) -> Shown:
        experiment, at, is_new, self._is_new = self._experiment, self._at, self._is_new, False
        is_run = experiment.has_results
        previews = experiment.previews_as_run() if is_run else experiment.previews()
        if self._row is not None and is_new:
            file, spot = previews.locate_row(self._row, experiment.tables())
            at.file, at.view, at.plane, at.marked = file, spot.view, None, spot.id
            self._rows_cell = spot.id
        return Shown.at(at, previews, () if is_run else experiment.document.edits, crops=is_new)

    def _show(self, outcome: Shown | Failure) -> None:
        self._title.text = Path(self._at.file or "This row").name
        self._viewer.show(outcome)
        self._to_preview.set_visibility((shown := self._viewer.shown) is not None)
        with self._details.clear():
            hint(shown.view.caption if shown else "")
            if self._row is not None and self._at.marked in (None, self._rows_cell):
                facts({name: value for name, value in self._row.items() if name != "file"})
            elif shown:
                shown.show_marked()

    def _open_preview(self) -> None:
        at, there = self._at, self._experiment.position
        there.file, there.view, there.plane, there.marked = at.file, at.view, at.plane, at.marked
        self.dialog.close()
        self._go("Preview")
