"""Choosing an assay, and its files or a sample."""

from functools import partial
from importlib import import_module

from nicegui import ui

from zoo.app.chooser import choose_paths
from zoo.app.project import Choices, Project
from zoo.app.screens import Go
from zoo.app.session import Session
from zoo.app.widgets import action, box, card_button, fill_later, heading, hint, icon_action
from zoo.app.worker import compute_or_complain
from zoo.assays.base import assay_names, find_assay
from zoo.errors import listed

CHOOSE = "Choose files or a folder"
STEPS = {
    "Preview": "Set the limits on one file, and correct its outlines.",
    "Run": "Analyse all files. They never leave this machine.",
    "Results": "Read the report, and click a row to see its cell.",
    "Gates": "Plot two columns, and draw around the cells to keep.",
    "Compare": "Put files into groups, and test whether they differ.",
}


def show(session: Session, go: Go) -> None:
    with box("sheet stack"):
        heading("Choose an assay")
        with box("assays"):
            for assay in assay_names():
                _assay_card(session, go, assay)
        if session.assay:
            with box("card stack"):
                _inputs(session, go)
        with box("assays steps"):
            for tab, purpose in STEPS.items():
                with box():
                    ui.label(tab).classes("strong")
                    hint(purpose)


def _assay_card(session: Session, go: Go, assay: str) -> None:
    def pick() -> None:
        session.assay = assay
        go("Files")

    purpose = (import_module(f"zoo.assays.{assay}").__doc__ or "").partition("\n")[0].rpartition(": ")[2]
    card_button(assay.capitalize(), purpose[:1].upper() + purpose[1:], assay == session.assay, pick)


def _inputs(session: Session, go: Go) -> None:
    async def add() -> None:
        suffixes = await compute_or_complain(lambda: find_assay(choices.assay).suffixes)
        if suffixes is not None and (paths := await choose_paths(session, CHOOSE, suffixes)):
            if project.simulated:  # a sample's settings are not those of the user's instrument
                session.adopt(Project(Choices(choices.assay)))
            now = session.project.choices
            now.inputs = list(dict.fromkeys([*now.inputs, *paths]))
            go("Files")

    async def try_sample() -> None:
        if sample := await compute_or_complain(partial(Project.of_sample, choices.assay)):
            session.adopt(sample)
            go("Preview")

    def remove(path: str) -> None:
        choices.inputs.remove(path)
        go("Files")

    project = session.project
    choices = project.choices
    heading(f"{choices.assay.capitalize()}: {'a simulated sample' if project.simulated else 'files'}")
    with box("inputs"):
        for path in choices.inputs:
            with box("line"):
                ui.label(path).classes("grow")
                icon_action("close", "Remove", partial(remove, path))
    if choices.inputs:
        project.look_again()
        fill_later(
            lambda: project.previews().plan,
            lambda plan: hint(" ".join([f"Inputs found: {len(plan.files):,}.", *plan.imported.notes[:1]])),
        )
    else:
        fill_later(
            lambda: listed(sorted(find_assay(choices.assay).suffixes), most=30),
            lambda suffixes: hint(f"It reads {suffixes}. Folders are searched to any depth."),
        )
    with box("line"):
        action(CHOOSE, add, "folder_open", main=not choices.inputs)
        if choices.inputs:
            action("Preview", lambda: go("Preview"), "arrow_forward", main=True)
        else:
            action("Try a simulated sample", try_sample, "science")
