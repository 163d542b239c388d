"""A dialog for files and folders on the machine that runs the app. It lists names, and reads no file."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from nicegui import ui

from zoo.app.session import Session
from zoo.app.widgets import action, box, grid_column, heading, icon_action, popup, text_field
from zoo.io.files import natural_order

MOST_ENTRIES = 5000
_NAME = """<q-td :props="props"><button class="entry"><q-icon size="xs" class="q-mr-sm"
    :name="props.row.folder ? 'folder' : 'insert_drive_file'" :color="props.row.folder ? 'primary' : 'grey-6'"
    />{{ props.value }}</button></q-td>"""
_FIRST_CLICK = "(event, row) => event.detail > 1 || emit(row)"
"""The second of a double click on a folder would land on what is in it."""


async def choose_paths(
    session: Session, title: str, suffixes: Collection[str] | None = None, several: bool = True
) -> list[str]:
    """The ticked entries, or else the folder that is open. Nothing if the user cancels."""

    def go(place: Path | str) -> None:
        path = Path(os.path.normpath(session.folder / os.path.expanduser(place)))  # noqa: PTH111
        try:
            folder = path.parent if path.is_file() else path
            entries = _entries(folder, suffixes)
        except (OSError, ValueError) as error:
            address.error = f"{path} cannot be opened: {getattr(error, 'strerror', error)}."
            return
        session.folder, address.value, address.error = folder, str(folder), None
        listing.rows = entries[:MOST_ENTRIES]
        listing.selected = [] if path == folder else [{"name": path.name, "folder": False}]
        more.text = f"The first {MOST_ENTRIES:,} of {len(entries):,}." * (len(entries) > MOST_ENTRIES)
        name_button()

    def go_to_address() -> None:
        go((address.value or "").strip().strip('"'))  # Windows copies a path in quotes

    def on_click(row: dict[str, Any]) -> None:
        if row["folder"]:
            go(session.folder / row["name"])
            return
        others = [entry for entry in listing.selected if entry["name"] != row["name"]]
        listing.selected = others if others != listing.selected else [*(others if several else []), row]
        name_button()

    def name_button() -> None:
        count = len(listing.selected)
        confirm.text = f"Choose {count:,} selected" if count else "Choose this folder"

    def finish() -> None:
        if address.value != str(session.folder):
            go_to_address()
        if not address.error:
            paths = [str(session.folder / row["name"]) for row in listing.selected]
            dialog.submit(paths or [str(session.folder)])

    dialog, content = popup("wide")
    with content:
        heading(title)
        with box("line"):
            icon_action("arrow_upward", "Up", lambda: go(session.folder.parent))
            icon_action("home", "Home", lambda: go(Path.home()))
            address = text_field("Path").classes("grow").props("hide-bottom-space autofocus")
            address.on("keydown.enter", go_to_address)
        columns = [grid_column("name", "Name")]
        listing = ui.table(
            rows=[], columns=columns, row_key="name", selection="multiple" if several else "single"
        )
        listing.classes("listing").props("dense flat bordered virtual-scroll hide-bottom")
        listing.add_slot("body-cell-name", _NAME)
        listing.on_select(name_button).on(
            "row-click", lambda event: on_click(event.args), js_handler=_FIRST_CLICK
        )
        with box("line end"):
            more = ui.label().classes("hint grow")
            action("Cancel", dialog.close)
            confirm = action("Choose this folder", finish, main=True)
    go(next((place for place in (session.folder, *session.folder.parents) if place.is_dir()), Path.home()))
    return await dialog or []


def _entries(folder: Path, suffixes: Collection[str] | None) -> list[dict[str, Any]]:
    with os.scandir(folder) as scan:
        rows = [
            {"name": entry.name, "folder": entry.is_dir()}
            for entry in scan
            if entry.name.isprintable() and not entry.name.startswith(".")
            if entry.is_dir() or suffixes is None or Path(entry.name).suffix.lower() in suffixes
        ]
    return sorted(rows, key=lambda row: (not row["folder"], natural_order(row["name"])))
