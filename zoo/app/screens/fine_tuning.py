"""The preview's buttons that teach a segmenter, and its outlines before and after."""

from functools import partial
from pathlib import Path

from nicegui import ui

from zoo.app import teaching
from zoo.app.canvas import Canvas, CanvasContent
from zoo.app.document import TrainedModel
from zoo.app.experiment import Experiment
from zoo.app.viewer import name_plane
from zoo.app.watching import progress_bar, when_over
from zoo.app.widgets import action, ask, box, fill_later, heading, hint, icon_action, message, popup
from zoo.app.worker import compute_or_complain
from zoo.report.wording import format_count
from zoo.workflows.batches.training_folder import list_images

CHECK_ALL = "Each plane that you corrected is taken with all its outlines, so check those too."


class FineTuning:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment, self._place = experiment, box("stack tight")
        self._state: object = None

    def update(self) -> None:
        document = self._experiment.document
        model = next(reversed(teaching.list_fine_tuned(document)), None)
        job = self._experiment.find_job(model) if model else None
        state = bool(document.edits), model, job and job.state, document.settings.get("segmenter")
        if state == self._state:
            return
        self._state = state
        with self._place.clear():
            if job and job.state == "running":
                heading("Fine-tuning")
                with box("training"):
                    progress_bar(job)
                when_over(job, self._on_end)
                return
            if document.edits:
                action("Fine-tune on these", self._start, "school").props["title"] = CHECK_ALL
                action("Save as training folder", self._save).props(remove="outline").props("flat dense")
            if job and job.state == "failed":
                message(job.failure)
            elif model and model.is_finished:
                is_used = document.settings.get("segmenter") == str(model.checkpoint)
                hint(f"Your model “{model.name}” is {'in use' if is_used else 'ready'}.")
                action("Before and after", partial(self._compare, model), "compare")

    async def _start(self) -> None:
        await compute_or_complain(partial(teaching.fine_tune, self._experiment))
        self.update()

    def _on_end(self) -> None:
        with self._place:
            self.update()
            for model in teaching.list_fine_tuned(self._experiment.document)[-1:]:
                if model.is_finished:
                    self._compare(model)

    async def _save(self) -> None:
        def save(folder: Path) -> tuple[int, int]:
            return len(teaching.save_corrected(self._experiment, folder)), len(list_images(folder))

        suggested = str(teaching.find_training_folder(self._experiment))
        if folder := await ask("Save as training folder", "Folder", suggested, "Save", CHECK_ALL):
            counts = await compute_or_complain(partial(save, Path(folder).expanduser().absolute()))
            if counts:
                ui.notify(
                    f"Images saved: {counts[0]:,}. The folder now holds {counts[1]:,}.", type="positive"
                )

    def _compare(self, model: TrainedModel) -> None:
        def look() -> tuple[teaching.Comparison, list[CanvasContent]]:
            found = teaching.compare_with_parent(self._experiment, model)
            return found, [CanvasContent.of_view(field, found.plane, None) for field in found.fields]

        def use() -> None:
            self._experiment.set("segmenter", str(model.checkpoint))
            dialog.close()

        dialog, content = popup("viewer")
        with content:
            with box("line"):
                heading("Before and after fine-tuning").classes("grow")
                action("Use this model", use, "check", main=True)
                icon_action("close", "Close", dialog.close)
            fill_later(look, lambda seen: self._show_pair(model, *seen), "stack tight fill")

    def _show_pair(
        self, model: TrainedModel, found: teaching.Comparison, drawings: list[CanvasContent]
    ) -> None:
        plane = f", {name_plane(found.fields[0], found.plane).lower()}" * (len(found.fields[0].labels) > 1)
        advice = "" if found.matchings else " Correct it too, and both models get a score."
        hint(f"{Path(found.file).name}{plane}. The model did not learn from this file.{advice}")
        titles = f"Before: {Path(teaching.read_setting(model, 'init')).name}", f"After: {model.name}"
        canvases = []
        with box("before-after"):
            for side, (title, field, drawing) in enumerate(zip(titles, found.fields, drawings, strict=True)):
                with box("stack tight"):
                    ui.label(f"{title}, {field.objects['kept'].sum():,} kept").classes("strong")
                    for score in found.matchings[side : side + 1]:
                        extra = format_count(score.n_predicted - score.hits(), "other")
                        yours = format_count(score.n_true, "outline")
                        hint(f"It matches {score.hits():,} of your {yours}, and draws {extra}.")
                    canvases.append(Canvas(title, self._experiment.memory("viewer")))
                    canvases[-1].show(drawing)
        for one, other in (canvases, canvases[::-1]):
            one.on("looked", js_handler=f"(event) => getElement({other.id}).zoomed = event.box")
