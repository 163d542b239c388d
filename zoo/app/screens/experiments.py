"""Where the app opens: the recent experiments, and the way to a new one."""

from datetime import datetime
from functools import partial
from importlib import import_module
from pathlib import Path

from nicegui import ui

from zoo.app.chooser import choose_paths
from zoo.app.document import Document
from zoo.app.saving import find_document
from zoo.app.screens import Go
from zoo.app.session import Recent, Session
from zoo.app.widgets import action, box, card_button, confirm, heading, hint, icon_action, popup, text_field
from zoo.app.worker import complaining, succeeds
from zoo.assays.base import assay_names
from zoo.errors import UserError
from zoo.io.files import RUN_RECORD
from zoo.report.wording import format_count

SHOWN_AT_FIRST = 5
NOT_IN_NAMES = '\\/:*?"<>|'


def show(session: Session, go: Go) -> None:
    async def browse() -> None:
        if paths := await choose_paths(session, "Open an experiment's folder", [".json"], several=False):
            await _open(session, go, Path(paths[0]))

    def list_recent(most: int | None) -> None:
        with listing.clear():
            for entry in recent[:most]:
                _recent_row(session, go, entry)
            if most and len(recent) > most:
                action("Show older ones", partial(list_recent, None)).props("flat", remove="outline")

    recent = session.list_recent()
    with box("sheet stack"):
        with box("line"):
            heading("Recent experiments" if recent else "Welcome").classes("grow title")
            action("Open a folder", browse, "folder_open")
        if not recent:
            ui.label(
                "An experiment is a folder that keeps your files' results, settings, corrections and gates. "
                "It is saved as you work, and nothing leaves this machine."
            ).classes("lead")
        listing = box("stack recent")
        list_recent(SHOWN_AT_FIRST)
        heading("Start an experiment").classes("title spaced")
        with box("assays"):
            for assay in assay_names():
                purpose = (import_module(f"zoo.assays.{assay}").__doc__ or "").partition("\n")[0]
                purpose = purpose.rpartition(": ")[2]
                begin = partial(begin_experiment, session, go, assay)
                card_button(assay.capitalize(), purpose[:1].upper() + purpose[1:], False, begin)


def begin_experiment(session: Session, go: Go, assay: str) -> None:
    async def browse() -> None:
        if paths := await choose_paths(session, "Where the experiment goes", [], several=False):
            place.value = paths[0]

    async def create() -> None:
        with dialog.client, complaining():
            if not (text := name.value.strip().strip(".")) or set(text) & set(NOT_IN_NAMES):
                raise UserError(f"Give a name that a folder can have, without {' '.join(NOT_IN_NAMES)}")
            folder = Path(place.value.strip().strip('"'), text).expanduser().absolute()
            if not find_document(folder):
                session.create(folder, Document(assay))
                dialog.close()
                go("Files")
            elif await confirm(
                f"{text} exists already", "Open it, or cancel and choose another name.", "Open it"
            ):
                dialog.close()
                await _open(session, go, folder)

    dialog, content = popup()
    with content:
        heading(f"New experiment: {assay}")
        name = text_field("Name", session.suggest_name(assay)).props("autofocus")
        name.on("focus", js_handler="event => event.target.select()")
        place = text_field("In the folder", str(session.location))
        with place.add_slot("append"):
            icon_action("folder_open", "Browse", browse)
        for field in (name, place):
            field.on("keydown.enter", create)
        hint(
            "It gets a folder of its own, which you can rename or move later. Your files stay where they are."
        )
        with box("line end"):
            action("Cancel", dialog.close)
            action("Create", create, main=True)


async def _open(session: Session, go: Go, path: Path) -> None:
    with ui.context.client:
        if await succeeds(partial(session.open, path)):
            go(session.experiment.position.tab)


def _recent_row(session: Session, go: Go, entry: Recent) -> None:
    document = entry.document
    sizes = {
        "correction": document.edits,
        "gate": document.gates,
        "label": document.labels,
        "model": document.models,
    }
    contents = [format_count(len(items), noun) for noun, items in sizes.items() if items]
    stage = (
        "analysed"
        if (entry.folder / RUN_RECORD).is_file()
        else "not run yet"
        if document.inputs
        else "no files yet"
    )
    with (
        ui.element("button").classes("row-button line").on("click", partial(_open, session, go, entry.folder))
    ):
        with box("grow"):
            ui.label(entry.folder.name).classes("strong")
            hint(str(entry.folder.parent)).classes("one-line")
        ui.label(" · ".join([*["simulated"] * bool(document.simulated), stage, *contents])).classes("hint")
        ui.label(document.assay.capitalize()).classes("chip")
        ui.label(f"{datetime.fromtimestamp(entry.saved_at):%d %b %Y, %H:%M}").classes("hint date")
