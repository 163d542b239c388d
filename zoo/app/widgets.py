"""Small pieces that several screens share. All text goes in as text, never as markup."""

from collections.abc import Callable, Collection, Sequence
from inspect import iscoroutine
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
from nicegui import ui

from zoo.app.wording import to_ui_message
from zoo.app.worker import Latest
from zoo.errors import Failure
from zoo.io.tables.sample_sheet import shared_parts
from zoo.report.page import Picture, cell_text
from zoo.workflows.running.command_line import command_line

T = TypeVar("T")
ROWS_PER_PAGE = 50


def box(classes: str = "") -> ui.element:
    return ui.element().classes(classes)


def heading(text: str) -> ui.label:
    return ui.label(text).classes("heading").props("role=heading aria-level=2")


def hint(text: str) -> ui.label:
    return ui.label(text).classes("hint")


def message(text: Failure | str, kind: str = "problem") -> None:
    ui.label(to_ui_message(text)).classes(f"message {kind}")


def action(text: str, on_click: Callable[..., Any], icon: str | None = None, main: bool = False) -> ui.button:
    """A button that spins while its work lasts."""

    async def run_action() -> None:
        with button.client:  # the work may delete the button
            button.props("loading")
            try:
                if iscoroutine(outcome := on_click()):
                    await outcome
            finally:
                if not button.is_deleted:
                    button.props(remove="loading")

    button = ui.button(text, on_click=run_action, icon=icon)
    return button.props("no-caps no-wrap " + ("unelevated" if main else "outline"))


def icon_action(icon: str, name: str, on_click: Callable[..., Any]) -> ui.button:
    button = ui.button(icon=icon, on_click=on_click, color="grey-8").props("flat dense round size=sm")
    button.props.update({"aria-label": name, "title": name})
    return button


def choice(
    label: str, options: Any, value: Any, on_change: Callable[[Any], Any], searches: bool = False
) -> ui.select:
    select = ui.select(options, label=label, value=value, with_input=searches)
    select.on_value_change(lambda event: on_change(event.value))
    return select.props("dense outlined options-dense")


def toggle(options: dict[str, str], value: str, on_change: Callable[[str], Any]) -> ui.toggle:
    buttons = ui.toggle(options, value=value, on_change=lambda event: on_change(event.value))
    return buttons.props("no-caps unelevated").classes("tools")


def card_button(title: str, purpose: str, is_chosen: bool, on_click: Callable[[], None]) -> None:
    with ui.element("button").classes("card assay-card" + " chosen" * is_chosen).on("click", on_click):
        ui.label(title).classes("strong")
        hint(purpose)


def text_field(label: str, value: str = "") -> ui.input:
    return ui.input(label, value=value).props("dense outlined spellcheck=false")


def popup(classes: str = "") -> tuple[ui.dialog, ui.element]:
    """A dialog that opens now, and is gone once closed."""
    with ui.context.client.layout, ui.dialog(value=True).props("transition-duration=80") as dialog:
        content = box(f"popup stack {classes}")
    return dialog.on("hide", dialog.delete), content


async def ask(title: str, label: str, value: str, verb: str, note: str = "") -> str | None:
    def answer() -> None:
        if text := (field.value or "").strip():
            dialog.submit(text)

    dialog, content = popup()
    with content:
        heading(title)
        hint(note).set_visibility(bool(note))
        field = text_field(label, value).props("autofocus").on("keydown.enter", answer)
        with box("line end"):
            action("Cancel", dialog.close)
            action(verb, answer, main=True)
    return await dialog


def fill_later(work: Callable[[], T], show: Callable[[T], object], classes: str = "stack") -> Latest[T]:
    """A place that fills with ``show`` once ``work`` is done, or with what went wrong."""

    def fill(outcome: T | Failure) -> None:
        with place.clear():
            message(outcome) if isinstance(outcome, Failure) else show(outcome)

    place = box(f"later busy {classes}")
    latest = Latest(work, fill, place)
    ui.timer(0, latest.refresh, once=True)
    return latest


def short_names(files: Collection[str]) -> dict[str, str]:
    """Each path below the folder that all share."""
    shared = shared_parts([Path(file).parent.parts for file in files])
    return {file: str(Path(*Path(file).parts[shared:])) for file in files}


def command_box(words: Sequence[str]) -> None:
    def copy() -> None:
        ui.clipboard.write(line)
        ui.notify("Copied.")

    with box("command"):
        ui.label(line := command_line(words))
        icon_action("content_copy", f"Copy the {words[0]} command", copy)


def save_buttons(name: str, picture: Callable[[], Picture]) -> None:
    download = ui.download.content
    action("SVG", lambda: download(picture().svg or b"", f"{name}.svg", "image/svg+xml"), "download")
    action("PNG", lambda: download(picture().content, f"{name}.png", "image/png"), "download")


def facts(row: dict[str, Any]) -> None:
    with box("facts"):
        for name, value in row.items():
            if text := cell_text(value):
                ui.label(name)
                ui.label(text)


def grid_column(name: str, label: str, **more: Any) -> dict[str, Any]:
    return {"name": name, "label": label, "field": name, "align": "left"} | more


def data_table(
    table: pl.DataFrame, order: dict[str, Any], on_row: Callable[[dict[str, Any]], Any] | None = None
) -> ui.table:
    """Sorted and paged here, so that a million rows cost the browser no more than fifty."""

    def show(pagination: dict[str, Any]) -> None:
        order.update(pagination, rowsNumber=len(table))
        rows = pl.int_range(len(table), eager=True)
        if order["sortBy"] in table.columns:
            rows = table[order["sortBy"]].arg_sort(descending=order["descending"], nulls_last=True)
        order["page"] = min(order["page"], max(1, -(-len(table) // ROWS_PER_PAGE)))
        rows = rows.slice((order["page"] - 1) * ROWS_PER_PAGE, ROWS_PER_PAGE)
        grid.rows = [
            {"row": row, **dict(zip(fields, map(cell_text, table.row(row)), strict=True))} for row in rows
        ]
        grid.pagination = dict(order)

    fields = [f"c{place}" for place in range(table.width)]
    columns = [
        grid_column(name, name, field=field, sortable=True, align="right" if kind.is_numeric() else "left")
        | ({"classes": "path"} if name == "file" else {})
        for field, (name, kind) in zip(fields, table.schema.items(), strict=True)
    ]
    grid = ui.table(rows=[], columns=columns, row_key="row", pagination=ROWS_PER_PAGE)
    grid.props(f"dense flat bordered :rows-per-page-options=[{ROWS_PER_PAGE}]")
    grid.add_slot(
        "body-cell-file", '<q-td :props="props" :title="props.value"><bdi>{{ props.value }}</bdi></q-td>'
    )
    grid.on("request", lambda event: show(event.args["pagination"]), ["pagination"])
    if on_row:
        grid.on(
            "row-click",
            lambda event: on_row(table.row(event.args, named=True)),
            js_handler="(_, row) => emit(row.row)",
        )
    show({"sortBy": None, "descending": False, "page": 1, "rowsPerPage": ROWS_PER_PAGE} | order)
    return grid
