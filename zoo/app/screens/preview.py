"""The settings beside one input, which follows them and can be corrected."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import polars as pl
from nicegui import ui

from zoo.app.form import settings_panel
from zoo.app.screens import Go
from zoo.app.screens.corrections import corrections_panel, exclusions_panel, find_exclusion, list_places
from zoo.app.screens.fine_tuning import FineTuning
from zoo.app.session import Session
from zoo.app.toolbox import Toolbox
from zoo.app.viewer import ImageViewer, Shown, on_keys
from zoo.app.watching import watch
from zoo.app.widgets import FilePicker, action, box, heading, hint, icon_action, message, short_names
from zoo.app.worker import Latest
from zoo.assays.base import EXCLUDED
from zoo.assays.viewing import Chart, Field, find_viewer
from zoo.errors import Failure
from zoo.workflows.batches.gates import drop_rows
from zoo.workflows.batches.preview import Previews


class PreviewScreen:
    follows_document = True

    def __init__(self, session: Session, go: Go) -> None:
        self._experiment = experiment = session.experiment
        self._at, self._document = experiment.position, experiment.document
        self._names: dict[str, str] = {}
        self._previews: Previews | None = None
        with box("columns preview"):
            with box("side stack"):
                settings_panel(session, self._follow)
            with box("middle stack tight later busy") as middle:
                self._latest = Latest(self._look, self._show, middle)
                self._stage()
            with box("side stack"):
                self._panel = box("stack")
                self._fine_tuning = FineTuning(experiment)
                self._exclusions = box("stack grow")
                action("On to the batch", lambda: go("Run"), "arrow_forward", main=True)
        on_keys(self._on_key)
        watch(lambda: experiment.document, lambda: experiment.document is self._document or self._follow())
        ui.timer(0, self._latest.refresh, once=True)

    def _stage(self) -> None:
        with box("line"):
            self._files = FilePicker({}, None, self._open).classes("grow")
            icon_action("chevron_left", "Previous file", partial(self._step_file, -1))
            icon_action("chevron_right", "Next file", partial(self._step_file, 1))
        with box("bench"):
            bar = box("toolbox")
            with box("stack tight"):
                self._viewer = ImageViewer(
                    "Preview", self._at, self._latest.refresh, self._experiment.memory("viewer")
                )
        self._toolbox = Toolbox(self._experiment, self._viewer, self._follow, bar)

    def _look(self) -> Shown:
        at, previews = self._at, self._experiment.previews(document := self._experiment.document)
        is_first = self._previews is None
        if previews is not self._previews:
            self._previews, self._names = previews, short_names(previews.files)
        if at.file not in previews.files:
            at.file, at.view, at.plane, at.marked = next(iter(previews.files)), None, None, None
        return Shown.at(at, previews, document.edits, self._drop_excluded, crops=is_first)

    def _drop_excluded(self, file: str, view: Field | Chart) -> Field | Chart:
        for place in list_places(file, view):
            if (entry := find_exclusion(self._experiment.document, place)) and "kept" in view.objects:
                view = replace(
                    view, objects=drop_rows(view.objects, pl.lit(True), EXCLUDED + entry["reason"])
                )
        return view

    def _show(self, outcome: Shown | Failure) -> None:
        self._files.show(self._names, self._at.file)
        self._viewer.show(outcome)
        self._toolbox.update()
        shown = self._viewer.shown
        with self._panel.clear():
            if isinstance(outcome, Failure):
                self._offer_remedies(outcome)
            else:
                self._describe(outcome)
            corrections_panel(self._experiment, shown, self._previews)
        self._fine_tuning.update()
        with self._exclusions.clear():
            exclusions_panel(self._experiment, shown)

    def _offer_remedies(self, failure: Failure) -> None:
        document = self._experiment.document
        for text, settings in find_viewer(document.assay).remedies.items():
            if all(name in failure.settings and name not in document.settings for name in settings):
                action(text, partial(self._adopt, text, settings)).props(remove="no-wrap")

    def _describe(self, shown: Shown) -> None:
        view = shown.view
        heading(f"{view.objects['kept'].sum():,} kept" if "kept" in view.objects else "This view")
        if isinstance(view, Field):
            channels = view.shown
            is_named = len(channels.names) > 1 or channels.given_names[0]
            is_whole_photograph = channels.is_colour and "channel" not in self._experiment.document.settings
            if channels.outlined is not None and is_named and not is_whole_photograph:
                hint(f"Outlined in: {channels.names[channels.outlined]}")
            if view.caution:
                message(view.caution, "note")
            for text, settings in view.remedies.items():
                action(text, partial(self._adopt, text, settings)).props(remove="no-wrap")
        hint(view.caption).set_visibility(bool(view.caption))
        if "kept" not in view.objects:
            return
        for reason, count in (
            view.objects.filter(~pl.col("kept")).group_by("reason").len().sort("reason").rows()
        ):
            ui.label(f"{count:,} dropped: {reason}").classes("key dropped")
        if isinstance(view, Field) and (count := view.objects["id"].is_in(view.corrected.drawn).sum()):
            ui.label(f"{count:,} drawn by you").classes("key drawn")
        shown.show_marked()

    def _adopt(self, text: str, settings: Mapping[str, str]) -> None:
        self._experiment.edit(text, settings=self._experiment.document.settings | dict(settings))

    async def _follow(self) -> None:
        """The document has changed. If a correction was undone, go to where it is."""
        before, self._document, at = self._document, self._experiment.document, self._at
        if before is not (after := self._document):
            at.marked = None  # objects are numbered afresh
            if (
                before.edits
                and after.edits == before.edits[:-1]
                and (undone := before.edits[-1]).file in self._names
            ):
                at.file, at.view, at.plane = undone.file, undone.view, undone.plane
        await self._latest.refresh()

    async def _open(self, file: str | None) -> None:
        if file and file != (at := self._at).file:
            at.file, at.view, at.plane, at.marked = file, None, None, None
            await self._latest.refresh()

    async def _step_file(self, step: int) -> None:
        if self._at.file in (files := list(self._names)):
            await self._open(files[(files.index(self._at.file) + step) % len(files)])

    async def _on_key(self, key: str) -> None:
        if key in ("n", "p"):
            await self._step_file(1 if key == "n" else -1)


show = PreviewScreen
