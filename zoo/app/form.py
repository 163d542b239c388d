"""A form made from a settings class, so that a new setting needs no code here."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from nicegui import ui

from zoo.app.chooser import choose_paths
from zoo.app.session import Session
from zoo.app.widgets import box, choice, icon_action, text_field
from zoo.app.wording import label_and_unit
from zoo.assays.base import AssaySettings
from zoo.errors import UserError
from zoo.settings import configure, describe

TYPING_PAUSE_MS = 200
_NAMES_A_PATH = re.compile(r"(?<!of )\b(a|instrument's) (table|folder|checkpoint)\b(?!')")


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
        self._described = {name: (default, text) for name, default, text in describe(settings)}
        self._paths = {
            field.name for field in dataclasses.fields(settings) if field.metadata.get("role") == "path"
        }

    def show(self, *names: str) -> None:
        for name in names:
            with box("setting") as place:
                place.props["data-setting"] = name
                self._field(name)

    def show_all(self, but: Collection[str] = ()) -> None:
        """Help that begins with a word and a colon, such as 'paper:', goes under that heading."""
        sections = defaultdict(list)
        for name, (_, text) in self._described.items():
            prefix = re.match(r"(\w+): ", text)
            if name not in but:
                sections["Batch" if name in AssaySettings.__annotations__ else prefix and prefix[1]].append(
                    name
                )
        self.show(*sections.pop(None, []))
        for title, names in reversed(sections.items()):
            self.show_folded(str(title).capitalize(), *names)

    def show_folded(self, title: str, *names: str) -> None:
        with ui.expansion(title, value=any(name in self._values for name in names)).props("dense"):
            self.show(*names)

    def _field(self, name: str) -> None:
        (default, text), (label, unit) = self._described[name], label_and_unit(name)
        kinds, given = _alternatives(self._types[name]), self._values.get(name)
        literals = [str(value) for kind in kinds if get_origin(kind) is Literal for value in get_args(kind)]
        if kinds == [bool] and default is not None:
            switch = ui.switch(label, value=default if given is None else given == "true").props("dense")
            switch.on_value_change(lambda event: self._set(name, _spelt(event.value)))
        elif get_origin(kinds[0]) is dict:
            pairs = [f"{key}={value}".removeprefix(f"{name}.") for key, value in self._entries(name).items()]
            chips = ui.input_chips(label, value=pairs, new_value_mode="add-unique").props("dense outlined")
            chips.on_value_change(lambda event: self._set_entries(name, event.value))
        elif name in self._options or kinds == [bool] or all(get_origin(kind) is Literal for kind in kinds):
            options = list(self._options.get(name, literals or ["true", "false"]))
            value = given or _spelt(default) or None
            options += [value] if value and value not in options else []
            select = self.selects[name] = choice(
                label, options, value, lambda value: self._set(name, value or "")
            )
            select.props("clearable" if default is None else "")
        else:
            is_path = name in self._paths or (kinds == [str] and bool(_NAMES_A_PATH.search(text)))
            self._text(name, label, unit, is_path)
        text = re.sub(r"^\w+: ", "", text)
        ui.label(text[:1].upper() + text[1:]).classes("help")

    def _text(self, name: str, label: str, unit: str, is_path: bool) -> None:
        async def browse() -> None:
            if paths := await choose_paths(self._session, f"Choose for {label}", several=False):
                field.value = paths[0]

        async def typed() -> None:
            text = (field.value or "").strip()
            field.error = self._problem(name, text)
            await self._set(name, text)

        default = _spelt(self._described[name][0])
        field = text_field(label, self._values.get(name, default)).on_value_change(typed)
        field.props(f"debounce={TYPING_PAUSE_MS} hide-bottom-space no-error-icon stack-label")
        field.props.update(suffix=unit, placeholder=default)
        if is_path:
            with field.add_slot("append"):
                icon_action("folder_open", f"Browse for {label}", browse)

    def _problem(self, name: str, text: str) -> str | None:
        """Only the field's own. Whether the settings fit together shows where they are used."""
        try:
            configure(self._settings, {name: text} if text else {})
        except UserError as error:
            own, found, problem = str(error).partition(": input ")
            return problem.capitalize() if found and own.startswith(f"{name}=") else None
        return None

    def _entries(self, name: str) -> dict[str, str]:
        return {key: value for key, value in self._values.items() if key.startswith(f"{name}.")}

    async def _set_entries(self, name: str, pairs: list[str]) -> None:
        for key in self._entries(name):
            del self._values[key]
        self._values.update(f"{name}.{pair}".partition("=")[::2] for pair in pairs)
        await self._set(name, "")

    async def _set(self, name: str, text: str) -> None:
        self._values.pop(name, None)
        if text not in ("", _spelt(self._described[name][0])):
            self._values[name] = text
        if self._on_change:
            await self._on_change()


def _alternatives(kind: Any) -> list[Any]:
    return (
        [part for part in get_args(kind) if part is not NoneType]
        if get_origin(kind) in (Union, UnionType)
        else [kind]
    )


def _spelt(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_spelt, value))}]" if value else ""
    if isinstance(value, bool | float):
        return str(value).lower().removesuffix(".0")
    return "" if value is None else str(value)
