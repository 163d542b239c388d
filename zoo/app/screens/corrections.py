"""The preview's side panel: what the user has excluded or corrected."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from nicegui import ui

from zoo.app.experiment import Experiment
from zoo.app.session import Session
from zoo.app.widgets import action, ask, box, heading, hint, icon_action
from zoo.app.worker import compute_or_complain
from zoo.workflows.batches.training_folder import save_training

FEWEST_INPUTS_TO_SCORE = 5
Refresh = Callable[[], Awaitable[None]]


def exclude(project: Experiment, noun: str, place: dict[str, str], refresh: Refresh) -> None:
    async def ask_why() -> None:
        note = "It stays out of all results, and is listed in excluded.csv."
        if reason := await ask(f"Exclude this {noun}", "Reason", "", "Exclude", note):
            project.edit(
                f"Exclude a {noun}", exclusions=[*project.document.exclusions, place | {"reason": reason}]
            )
            await refresh()

    if any(entry == place | {"reason": entry["reason"]} for entry in project.document.exclusions):
        ui.label(f"This {noun} is excluded.").classes("message note")
    else:
        action(f"Exclude this {noun}", ask_why, "block")


def corrections_panel(session: Session, refresh: Refresh, can_count: bool) -> None:
    async def restore(entry: dict[str, str]) -> None:
        project.edit(
            "Include again", exclusions=[each for each in project.document.exclusions if each != entry]
        )
        await refresh()

    project, choices = session.experiment, session.experiment.document
    if choices.edits:
        with box("line"):
            heading(f"Corrections: {len(choices.edits):,}").classes("grow")
        if not can_count:
            hint("In this assay they do not change the tables. They teach a segmenter, under Models.")
        action("Save as training folder", partial(_save_training, session), "school")
    if choices.exclusions:
        heading("Excluded")
    for entry in choices.exclusions:
        place = {name: text for name, text in entry.items() if name != "reason"}
        parts = [Path(text).name if name == "file" else f"{name} {text}" for name, text in place.items()]
        with box("line"):
            hint(f"{', '.join(parts)}: {entry['reason']}").classes("grow")
            icon_action("close", "Include again", partial(restore, entry))


async def _save_training(session: Session) -> None:
    def save(folder: Path) -> int:
        saved = save_training(project.previews(), project.document.edits, folder, str(project.folder))
        training = {"data": str(folder)}
        if len({name.parent for name in saved}) < FEWEST_INPUTS_TO_SCORE:
            training["held_out_percent"] = "0"
        project.edit("Prepare training", training=training, training_folder=str(folder))
        return len(saved)

    project = session.experiment
    note = "Each image that you corrected is saved with all its outlines, so check those too."
    suggested = project.document.training_folder or str(project.folder / "training")
    if folder := await ask("Save as training folder", "Folder", suggested, "Save", note):
        saved = await compute_or_complain(lambda: save(Path(folder).expanduser().absolute()))
        if saved is not None:
            ui.notify(f"Images saved: {saved:,}. Fine-tune on them under Models.", type="positive")
