"""The tools that correct outlines: from a gesture on the viewer to an edit of the document."""

from functools import partial
from typing import NamedTuple

import numpy as np
from nicegui import background_tasks, events, ui

from zoo.app.canvas import Tool as Gesture
from zoo.app.experiment import Experiment
from zoo.app.outlines import outline_paths
from zoo.app.viewer import ImageViewer, Refresh, Shown, on_keys
from zoo.app.wand import Wand, choose_window
from zoo.app.widgets import box, confirm, hint
from zoo.app.worker import complain, compute
from zoo.assays.viewing import Field
from zoo.errors import Failure
from zoo.io.annotations.edits import Action
from zoo.pretrained.foundation import SAM, is_downloaded
from zoo.processing.borders import Window
from zoo.workflows.batches.corrections import make_edit

LARGEST_RADIUS_PX = 60
DOWNLOAD = (
    f"The wand uses Meta's SAM 2.1. Its 156 MB are fetched once, from {SAM.training['published']}. "
    "None of your images leaves this machine."
)


class Tool(NamedTuple):
    key: str
    icon: str
    gesture: Gesture
    action: Action | None
    advice: str


TOOLS = {
    "inspect": Tool(
        "i", "ads_click", "pick", None, "Click an object for its measures. Scroll to zoom, drag to move."
    ),
    "wand": Tool("w", "auto_fix_high", "prompt", "add", "Ready: click an object, or drag a box around it."),
    "add": Tool(
        "a", "gesture", "outline", "add", "Drag around an object, or click its corners and press Enter."
    ),
    "redraw": Tool("r", "draw", "outline", "redraw", "Draw the right outline over the wrong one."),
    "brush": Tool(
        "b", "brush", "brush", "brush", "Start inside an object to widen it, or outside for a new one."
    ),
    "eraser": Tool("e", "backspace", "brush", "erase", "Drag over what does not belong to an object."),
    "split": Tool("s", "content_cut", "line", "split", "Drag a line right across an object."),
    "merge": Tool("m", "join_full", "point", "merge", "Click one object, and then the other, in any plane."),
    "delete": Tool("d", "delete", "point", "delete", "Click an object to delete it from every plane."),
}


class Toolbox:
    def __init__(
        self, experiment: Experiment, viewer: ImageViewer, refresh: Refresh, bar: ui.element
    ) -> None:
        """The buttons go into ``bar``, and the advice goes here."""
        self._experiment, self._viewer, self._refresh, self._bar = experiment, viewer, refresh, bar
        self._at, self._memory = experiment.position, experiment.memory("toolbox")
        self._wand = Wand()
        self._in_view: list[float] | None = None
        self._prepared: object = None
        self._buttons: dict[str, ui.button] = {}
        with bar:
            for name, tool in TOOLS.items():
                button = ui.button(
                    name.capitalize(), icon=tool.icon, color=None, on_click=partial(self._use, name)
                )
                self._buttons[name] = button.props(f'flat no-caps stack title="Key: {tool.key.upper()}"')
        with box("line advice") as self._line:
            self._advice = hint("").classes("grow").props("role=status")
            with box("line") as self._size:
                self._size_text = hint("")
                self._radius = ui.slider(min=1, max=LARGEST_RADIUS_PX, value=self._memory.get("radius_px", 4))
                self._radius.props('dense aria-label="Brush radius"').on_value_change(self.update)
        viewer.canvas.on("picked", self._on_pick).on("drawn", lambda event: self._edit(event.args["points"]))
        viewer.canvas.on("looked", self._on_look, throttle=0.5, leading_events=False)
        on_keys(self._on_key)
        if self._at.tool not in TOOLS or (self._at.tool == "wand" and not is_downloaded()):
            self._at.tool = "inspect"
        self.update()

    def update(self) -> None:
        """Follow the tool that is chosen and the image that is shown."""
        shown, name, canvas = self._find_image(), self._at.tool, self._viewer.canvas
        self._bar.set_visibility(shown is not None)
        self._line.set_visibility(shown is not None)
        for each, button in self._buttons.items():
            button.props["aria-pressed"] = str(each == name).lower()
        canvas.use(TOOLS[name].gesture if shown else "pick")
        canvas.props["radius"] = self._memory["radius_px"] = self._radius.value
        self._size.set_visibility(TOOLS[name].gesture == "brush")
        self._size_text.text = f"Radius {self._radius.value} px"
        if name != "wand":
            self._advice.text, self._prepared = TOOLS[name].advice, None
        elif shown:
            self._prepare_wand(*shown)

    def _find_image(self) -> tuple[Shown, Field] | None:
        """What is shown, if it can be corrected."""
        shown = self._viewer.shown
        is_outlined = shown and isinstance(shown.view, Field) and shown.view.shown.outlined is not None
        return (shown, shown.view) if shown and isinstance(shown.view, Field) and is_outlined else None

    def _choose_part(self, shown: Shown, field: Field) -> tuple[np.ndarray, Window]:
        return (plane := field.images[shown.plane]), choose_window(plane.shape, self._in_view)

    def _prepare_wand(self, shown: Shown, field: Field) -> None:
        async def prepare() -> None:
            outcome = await self._wand.prepare(plane, window)
            if outcome and self._prepared is wanted and not self._advice.is_deleted:
                self._advice.text = outcome.reason if isinstance(outcome, Failure) else TOOLS["wand"].advice

        plane, window = self._choose_part(shown, field)
        wanted = shown.file, shown.index, shown.plane, field.depth, field.shown.outlined, window
        if wanted != self._prepared:
            self._prepared, self._advice.text = wanted, "Getting this image ready for the wand…"
            background_tasks.create(prepare())

    async def _use(self, name: str) -> None:
        if name == "wand" and not (is_downloaded() or await confirm("Download SAM?", DOWNLOAD, "Download")):
            return
        self._at.tool, was_marked = name, self._at.marked is not None
        self.update()
        if was_marked:
            self._at.marked = None
            await self._refresh()

    async def _on_key(self, key: str) -> None:
        if key in ("[", "]"):
            radius = int(self._radius.value or 1)
            self._radius.value = min(
                max(radius + (1 + radius // 5) * (1 if key == "]" else -1), 1), LARGEST_RADIUS_PX
            )
        elif key in ("delete", "backspace") and self._at.marked and (image := self._find_image()):
            shown, field = image
            for row, column in np.argwhere(field.labels[shown.plane] == self._at.marked)[:1].tolist():
                await self._edit([[column + 0.5, row + 0.5]], "delete")
        elif name := next((name for name, tool in TOOLS.items() if tool.key == key), None):
            await self._use(name)

    def _on_look(self, event: events.GenericEventArguments) -> None:
        self._in_view = event.args["box"]
        self.update()

    async def _on_pick(self, event: events.GenericEventArguments) -> None:
        if self._at.tool == "inspect" or (self._at.tool == "merge" and not self._at.marked):
            await self._viewer.mark(event)
        else:
            await self._edit([event.args["point"]])

    async def _edit(self, points: list[list[float]], name: str | None = None) -> None:
        def save() -> None:
            document, place = experiment.document, (shown.file, shown.index, shown.plane)
            # As it is now: the edit before this one may not be on the screen yet.
            now = experiment.previews().view(shown.file, shown.index, document.edits)
            assert isinstance(now, Field)
            edit = make_edit(now, place, verb, points, radius_px, mask, also)
            experiment.edit(f"{verb.capitalize()} an outline", edits=[*document.edits, edit])

        experiment, name = self._experiment, name or self._at.tool
        if not (image := self._find_image()) or not (action := TOOLS[name].action):
            return
        (shown, field), verb, mask = image, action, None
        radius_px = float(self._radius.value or 1) if TOOLS[name].gesture == "brush" else 0
        also, self._at.marked = self._at.marked if name == "merge" else None, None
        if name == "wand":
            if isinstance(
                found := await self._wand.outline(*self._choose_part(shown, field), points), Failure
            ):
                self._viewer.canvas.update()
                complain(found)
                return
            mask = found
            self._viewer.canvas.add_shape("proposed", outline_paths(mask.view(np.uint8)).get(1, ""))
        if isinstance(outcome := await compute(save), Failure):
            self._viewer.canvas.update()
            ui.notify(outcome.reason)
        await self._refresh()
