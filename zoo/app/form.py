"""A form made from a settings class, so that a new setting needs no code here."""

import dataclasses
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from nicegui import ui

from zoo.app.chooser import choose_paths
from zoo.app.session import Session
from zoo.app.widgets import box, choice, icon_action, text_field
from zoo.app.wording import label_and_unit
from zoo.assays.base import AssaySettings
from zoo.errors import UserError
from zoo.settings import configure, describe, format_value

TYPING_PAUSE_MS = 200


class Form:
    """It keeps ``values`` as on the command line: text, and only what differs from the defaults."""

    def __init__(
        self,
        session: Session,
        settings: type[Any],
        values: dict[str, str],
        on_change: Callable[[], Awaitable[None]] | None = None,
        options: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self._session, self._settings, self._values, self._on_change = session, settings, values, on_change
        self.selects: dict[str, ui.select] = {}
        self._options, self._types = options or {}, get_type_hints(settings)
        self._metadata = {field.name: field.metadata for field in dataclasses.fields(settings)}
        self._defaults = {name: default for name, default, _ in describe(settings)}

    def show(self, *names: str) -> None:
        for name in names:
            with box("setting") as place:
                place.props["data-setting"] = name
                self._control(name)
                text = self._metadata[name]["description"]
                ui.label(text[:1].upper() + text[1:]).classes("help")

    def list_others(self, *names: str) -> list[str]:
        return [name for name in self._metadata if name not in names]

    def show_sections(self, *names: str) -> None:
        sections = defaultdict(list)
        for name in names:
            is_shared = name in AssaySettings.__annotations__
            sections["Batch" if is_shared else self._metadata[name].get("section", "")].append(name)
        self.show(*sections.pop("", []))
        for title, folded in reversed(sections.items()):
            self.show_folded(title.capitalize(), *folded)

    def show_folded(self, title: str, *names: str) -> None:
        with ui.expansion(title, value=any(name in self._values for name in names)).props("dense"):
            self.show(*names)

    def _control(self, name: str) -> None:
        kinds, label = _alternatives(self._types[name]), label_and_unit(name)[0]
        if kinds == [bool] and self._defaults[name] is not None:
            is_on = self._values.get(name, self._default_text(name)) == "true"
            switch = ui.switch(label, value=is_on).props("dense")
            switch.on_value_change(lambda event: self._set(name, format_value(event.value)))
        elif get_origin(kinds[0]) is dict:
            pairs = [f"{key}={value}".removeprefix(f"{name}.") for key, value in self._entries(name).items()]
            chips = ui.input_chips(label, value=pairs, new_value_mode="add-unique").props("dense outlined")
            chips.on_value_change(lambda event: self._set_entries(name, event.value))
        elif (options := self._options.get(name, _finite_options(kinds))) is not None:
            self._select(name, label, list(options))
        else:
            self._text(name)

    def _select(self, name: str, label: str, options: list[str]) -> None:
        value = self._values.get(name) or self._default_text(name) or None
        options += [value] if value and value not in options else []
        self.selects[name] = choice(label, options, value, lambda value: self._set(name, value or ""))
        self.selects[name].props("clearable" if self._defaults[name] is None else "")

    def _text(self, name: str) -> None:
        async def browse() -> None:
            if paths := await choose_paths(self._session, f"Choose for {label}", several=False):
                field.value = paths[0]

        async def on_typing() -> None:
            text = (field.value or "").strip()
            field.error = self._problem(name, text)
            await self._set(name, text)

        (label, unit), default = label_and_unit(name), self._default_text(name)
        field = text_field(label, self._values.get(name, default)).on_value_change(on_typing)
        field.props(f"debounce={TYPING_PAUSE_MS} hide-bottom-space no-error-icon stack-label")
        field.props.update(suffix=unit, placeholder=default)
        if self._metadata[name].get("is_path"):
            with field.add_slot("append"):
                icon_action("folder_open", f"Browse for {label}", browse)

    def _problem(self, name: str, text: str) -> str | None:
        """Only the field's own. Whether the settings fit together shows where they are used."""
        try:
            configure(self._settings, {name: text} if text else {})
        except UserError as error:
            if error.setting == name and error.remedy:
                return error.remedy[0].upper() + error.remedy[1:]
        return None

    def _default_text(self, name: str) -> str:
        return "" if self._defaults[name] in (None, [], ()) else format_value(self._defaults[name])

    def _entries(self, name: str) -> dict[str, str]:
        return {key: value for key, value in self._values.items() if key.startswith(f"{name}.")}

    async def _set_entries(self, name: str, pairs: list[str]) -> None:
        for key in self._entries(name):
            del self._values[key]
        self._values.update(f"{name}.{pair}".partition("=")[::2] for pair in pairs)
        await self._set(name, "")

    async def _set(self, name: str, text: str) -> None:
        self._values.pop(name, None)
        if text not in ("", self._default_text(name)):
            self._values[name] = text
        if self._on_change:
            await self._on_change()


def _alternatives(kind: Any) -> list[Any]:
    parts = get_args(kind) if get_origin(kind) in (Union, UnionType) else [kind]
    return [part for part in parts if part is not NoneType]


def _finite_options(kinds: list[Any]) -> list[str] | None:
    if kinds == [bool]:
        return ["true", "false"]
    is_finite = all(get_origin(kind) is Literal for kind in kinds)
    return [str(value) for kind in kinds for value in get_args(kind)] if is_finite else None
