"""Small pieces that several screens share. All text goes in as text, never as markup."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from inspect import iscoroutine
from typing import Any, TypeVar

from nicegui import ui

from zoo.app.wording import column_label, to_ui_message
from zoo.app.worker import Latest, complaining
from zoo.errors import Failure
from zoo.plates.treatments import typeset_doses
from zoo.report.page import Picture, cell_text
from zoo.workflows.running.command_line import command_line

T = TypeVar("T")
MOST_OPTIONS = 200
DOSE_TEXTS = ("dose_unit", "arm", "group", "statement")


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
        with button.client, complaining():  # the work may delete the button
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
    async def run_action() -> None:
        with button.client, complaining():
            if iscoroutine(outcome := on_click()):
                await outcome

    button = ui.button(icon=icon, on_click=run_action, color="grey-8").props("flat dense round size=sm")
    button.props.update({"aria-label": name, "title": name})
    return button


def fold(title: str, is_open: bool = False) -> ui.element:
    """A place that opens under its title."""
    with ui.element("details").props("open" * is_open):
        with ui.element("summary"):
            ui.label(title)
        return box("stack")


def choice(
    label: str, options: Any, value: Any, on_change: Callable[[Any], Any], searches: bool = False
) -> ui.select:
    select = ui.select(options, label=label, value=value, with_input=searches)
    select.on_value_change(lambda event: on_change(event.value))
    return select.props("dense outlined options-dense")


def wrap_value(select: ui.select) -> None:
    """A long value takes more lines. A list that searches would hold it in its field of one line."""
    select.classes("wrapping").props(remove="hide-selected fill-input")


class FilePicker:
    """A choice among any number of files. The page gets those near the open one, or those searched for."""

    def __init__(self, names: Mapping[str, str], value: str | None, on_change: Callable[[str], Any]) -> None:
        def pick(file: str | None) -> Any:
            return on_change(file) if file and file != self._value else None

        self.select = choice("File", {}, None, pick, searches=True)
        self.select.on("input-value", lambda event: self._offer(event.args), [None], throttle=0.2)
        self.show(names, value)

    def classes(self, add: str) -> "FilePicker":
        self.select.classes(add)
        return self

    def show(self, names: Mapping[str, str], value: str | None) -> None:
        self._names, self._value = names, value
        self.select.set_options(self._list_options(""), value=value)

    def _offer(self, typed: str) -> None:
        if len(self._names) > MOST_OPTIONS and typed != self._names.get(self.select.value):
            self.select.set_options(self._list_options(typed))

    def _list_options(self, typed: str) -> dict[str, str]:
        files = [file for file, name in self._names.items() if typed.casefold() in name.casefold()]
        start = max(0, files.index(self._value) - MOST_OPTIONS // 2) if self._value in files else 0
        near = [*files[start : start + MOST_OPTIONS], self._value]
        return {file: self._names[file] for file in near if file is not None and file in self._names}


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


async def choose_answer(title: str, text: str, *verbs: str) -> str | None:
    """One of ``verbs``, of which the last is the usual. None if the user cancels."""
    dialog, content = popup()
    with content:
        heading(title)
        ui.label(text).classes("question")
        with box("line end wraps"):
            action("Cancel", dialog.close).props("flat", remove="outline")
            for verb in verbs:
                button = action(verb, partial(dialog.submit, verb), main=verb == verbs[-1])
            button.props("autofocus")
    return await dialog


async def confirm(title: str, text: str, verb: str) -> bool:
    return await choose_answer(title, text, verb) is not None


def fill_later(work: Callable[[], T], show: Callable[[T], object], classes: str = "stack") -> Latest[T]:
    """A place that fills with ``show`` once ``work`` is done, or with what went wrong."""

    def fill(outcome: T | Failure) -> None:
        with place.clear():
            message(outcome) if isinstance(outcome, Failure) else show(outcome)

    place = box(f"later busy {classes}")
    latest = Latest(work, fill, place)
    ui.timer(0, latest.refresh, once=True)
    return latest


def explain(text: str, icon: str = "category") -> ui.element:
    """In the middle of a screen that has nothing to show."""
    with box("empty stack") as place:
        ui.icon(icon)
        ui.label(text)
    return place


def short_names(files: Iterable[str]) -> dict[str, str]:
    """Each path below the folder that all share."""
    files = list(files)
    shared = os.path.commonprefix(files).rfind(os.sep) + 1  # noqa: RUF071
    return {file: file[shared:] for file in files}


def command_box(words: Sequence[str]) -> None:
    def copy() -> None:
        ui.clipboard.write(line)
        ui.notify("Copied.")

    with box("command"):
        ui.label(line := command_line(words))
        icon_action("content_copy", f"Copy the {words[0]} command", copy)


def save_buttons(name: Callable[[str], str], picture: Callable[[], Picture]) -> None:
    """``name`` gives the file's, from "svg" or "png"."""
    download = ui.download.content
    action("SVG", lambda: download(picture().svg or b"", name("svg"), "image/svg+xml"), "download")
    action("PNG", lambda: download(picture().content, name("png"), "image/png"), "download")


def describe_value(column: str, value: Any) -> str:
    text = ("yes" if value else "no") if isinstance(value, bool) else cell_text(value)
    return typeset_doses(text) if column in DOSE_TEXTS else text


def facts(row: dict[str, Any]) -> None:
    with box("facts"):
        for name, value in row.items():
            if text := describe_value(name, value):
                ui.label(column_label(name))
                ui.label(text)


def grid_column(name: str, label: str, **more: Any) -> dict[str, Any]:
    return {"name": name, "label": label, "field": name, "align": "left"} | more
