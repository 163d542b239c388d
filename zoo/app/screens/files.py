"""Choosing an experiment's files, or a sample."""

from functools import partial
from pathlib import Path

from nicegui import ui

from zoo.app.chooser import choose_paths
from zoo.app.document import Document
from zoo.app.experiment import Experiment
from zoo.app.inputs import ABOUT_THE_FILES, find_again, find_plate_maps, leave_out_masks, list_missing
from zoo.app.screens import Go
from zoo.app.screens.experiments import begin_experiment
from zoo.app.session import Session
from zoo.app.widgets import action, box, choose_answer, fill_later, heading, hint, icon_action
from zoo.app.wording import label_and_unit
from zoo.app.worker import compute_or_complain, succeeds
from zoo.assays.base import find_assay
from zoo.errors import listed
from zoo.report.wording import format_count

CHOOSE = "Choose files or a folder"
MOST_LISTED, MOST_MAPS = 100, 4
STEPS = {
    "Preview": "Set the limits on one file, and correct its outlines.",
    "Run": "Analyse all files. They never leave this machine.",
    "Results": "Read the report, and click a row to see its cell.",
    "Gates": "Plot two columns, and draw around the cells to keep.",
    "Compare": "Put files into groups, and test whether they differ.",
}


def show(session: Session, go: Go) -> None:
    async def try_sample() -> None:
        if await succeeds(experiment.add_sample):
            go("Preview")

    experiment = session.experiment
    document, add = experiment.document, partial(_add, session, go)
    experiment.forget_survey()
    with box("sheet stack"):
        heading(
            f"{document.assay.capitalize()}: {'a simulated sample' if document.simulated else 'files'}"
        ).classes("title")
        with box("card stack"):
            if missing := list_missing(document):
                with box("message problem line"):
                    ui.label(
                        f"Not found: {listed(missing, most=1)}. Moved, or on a drive that is away?"
                    ).classes("grow")
                    action("Locate", partial(_locate, session, go, missing[0]), "search")
            if document.inputs:
                _inputs(experiment, go, counts=not missing)
            else:
                fill_later(
                    lambda: listed(sorted(find_assay(document.assay).suffixes), most=30),
                    lambda suffixes: hint(f"It reads {suffixes}. Folders are searched to any depth."),
                )
            with box("line"):
                if document.simulated:  # its settings are not those of the user's instrument
                    begin = partial(begin_experiment, session, go, document.assay)
                    action("Start an experiment with my own files", begin, "add")
                else:
                    action(CHOOSE, add, "folder_open", main=not document.inputs)
                if document.inputs:
                    action("Preview", lambda: go("Preview"), "arrow_forward", main=True)
                elif document == Document(document.assay):
                    action("Try a simulated sample", try_sample, "science")
        hint(f"Saved as you work, with its results, in {experiment.folder}")
        with box("assays steps"):
            for tab, purpose in STEPS.items():
                with box():
                    ui.label(tab).classes("strong")
                    hint(purpose)


def _inputs(experiment: Experiment, go: Go, counts: bool) -> None:
    def remove(*paths: str) -> None:
        left = [path for path in experiment.document.inputs if path not in set(paths)]
        experiment.edit("Remove files", inputs=left)
        go("Files")

    document = experiment.document
    with box("inputs"):
        for path in document.inputs[:MOST_LISTED]:
            with box("line"):
                ui.icon("folder" if Path(path).is_dir() else "insert_drive_file", color="grey-6", size="xs")
                ui.label(path).classes("grow")
                if not document.simulated:
                    icon_action("close", "Remove", partial(remove, path))
    if len(document.inputs) > MOST_LISTED:
        with box("line"):
            hint(f"And {len(document.inputs) - MOST_LISTED:,} more.").classes("grow")
            action("Remove all", partial(remove, *document.inputs))
    if counts:
        fill_later(
            lambda: experiment.previews().plan,
            lambda plan: hint(
                " ".join([f"Found {format_count(len(plan.files), 'input')}.", *plan.imported.notes[:1]])
            ),
        )


async def _add(session: Session, go: Go) -> None:
    experiment = session.experiment
    assay = await compute_or_complain(partial(find_assay, experiment.document.assay))
    if assay is None or not (chosen := await choose_paths(session, CHOOSE, assay.suffixes)):
        return
    paths, document = list(map(leave_out_masks, chosen)), experiment.document
    settings, painted = dict(document.settings), document.plate_map
    described = {
        label_and_unit(name)[0]: Path(settings[name]).name for name in ABOUT_THE_FILES if name in settings
    }
    if described := described | ({"Plate map": "painted here"} if painted else {}):
        text = "\n".join(f"{label}: {name}" for label, name in described.items())
        answer = await choose_answer(
            "Does this describe the new files too?", text, "Yes, keep it", "No, remove it"
        )
        if answer is None:
            return
        if answer.startswith("No"):
            settings, painted = (
                {key: text for key, text in settings.items() if key not in ABOUT_THE_FILES},
                [],
            )
    if hasattr(assay.settings, "plate_map") and "plate_map" not in settings and not painted:
        if (plate_map := await _choose_plate_map(paths)) is None:
            return
        settings |= {"plate_map": plate_map} if plate_map else {}
    inputs = list(dict.fromkeys([*document.inputs, *paths]))
    experiment.edit("Add files", inputs=inputs, settings=settings, plate_map=painted)
    if paths != chosen:
        ui.notify("The folder masks/ was left out.")
    go("Files")


async def _choose_plate_map(paths: list[str]) -> str | None:
    """Empty for none, which is the usual answer unless there is only one. None if the user cancels."""
    if not (maps := await compute_or_complain(partial(find_plate_maps, paths))):
        return ""
    answers = {f"Use {Path(path).name}": path for path in maps[:MOST_MAPS]}
    answers = {"Use none": ""} | answers if len(maps) == 1 else answers | {"Use none": ""}
    text = "It says what is in each well. Use one only if it is of this plate."
    answer = await choose_answer("A plate map lies beside the files", text, *answers)
    return answer and answers[answer]


async def _locate(session: Session, go: Go, lost: str) -> None:
    if paths := await choose_paths(session, f"Where is {Path(lost).name} now?", several=False):
        session.experiment.relocate(find_again(session.experiment.document, lost, paths[0]))
        go("Files")
