"""The preview's side panel: what the user has corrected or excluded."""

from collections import Counter
from functools import partial
from pathlib import Path

from zoo.app.document import Document
from zoo.app.experiment import Experiment
from zoo.app.viewer import Shown
from zoo.app.widgets import action, ask, box, heading, hint, icon_action, message
from zoo.assays.viewing import Chart, Field
from zoo.io.annotations.edits import Edit
from zoo.plates.treatments import POSITION_KEYS
from zoo.report.wording import format_count
from zoo.workflows.batches.preview import Previews


def corrections_panel(experiment: Experiment, shown: Shown | None, previews: Previews | None) -> None:
    def discard(unwanted: tuple[Edit, ...]) -> None:
        experiment.edit(
            "Discard corrections", edits=[edit for edit in experiment.document.edits if edit not in unwanted]
        )

    if not (edits := experiment.document.edits) or previews is None:
        return
    if shown and isinstance(shown.view, Field):
        corrected = shown.view.corrected
        heading(f"{format_count(corrected.applied, 'correction')} here")
        if corrected.waiting:
            why = "made on another channel, or on an object that these settings do not find"
            message(f"{format_count(len(corrected.waiting), 'correction')} not applied: {why}.", "note")
            action("Discard what is not applied", partial(discard, corrected.waiting)).props("dense")
    files = Counter(edit.file for edit in edits if edit.file in previews.files)
    if files:
        hint(f"In all, {files.total():,} in {format_count(len(files), 'file')}.")
    if others := len(edits) - files.total():
        hint(f"{format_count(others, 'correction')} kept for files that are no longer chosen.")
    if not previews.counts_edits:
        hint("In this assay they do not change the tables. They only teach a segmenter.")


def list_places(file: str, view: Field | Chart | None) -> list[dict[str, str]]:
    """What can be excluded here, as the cells of an exclusion."""
    part = {name: str(value) for name, value in view.place.items()} if view else {}
    return [{"file": file}, part] if part else [{"file": file}]


def find_exclusion(document: Document, place: dict[str, str]) -> dict[str, str] | None:
    return next(
        (entry for entry in document.exclusions if entry == place | {"reason": entry["reason"]}), None
    )


def exclusions_panel(experiment: Experiment, shown: Shown | None) -> None:
    async def exclude(noun: str, place: dict[str, str]) -> None:
        note = "It stays out of all results, and is listed in excluded.csv."
        if reason := await ask(f"Exclude this {noun}", "Reason", "", "Exclude", note):
            entries = [*experiment.document.exclusions, place | {"reason": reason}]
            experiment.edit(f"Exclude a {noun}", exclusions=entries)

    def restore(entry: dict[str, str]) -> None:
        experiment.edit(
            "Include again", exclusions=[each for each in experiment.document.exclusions if each != entry]
        )

    document, file = experiment.document, experiment.position.file
    for place in list_places(file, shown.view if shown else None) if file else ():
        noun = shown.preview.step if shown and place != {"file": file} else "file"
        noun = next((name for name in POSITION_KEYS if name in place), noun)
        if find_exclusion(document, place):
            message(f"This {noun} is excluded.", "note")
        else:
            action(f"Exclude this {noun}", partial(exclude, noun, place))
    if document.exclusions:
        heading("Excluded")
    for entry in document.exclusions:
        place = {name: text for name, text in entry.items() if name != "reason"}
        parts = [Path(text).name if name == "file" else f"{name} {text}" for name, text in place.items()]
        with box("line"):
            hint(f"{', '.join(parts)}: {entry['reason']}").classes("grow")
            icon_action("close", "Include again", partial(restore, entry))
