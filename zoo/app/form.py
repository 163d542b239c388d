"""A form made from a settings class, so that a new setting needs no code here."""

import dataclasses
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from nicegui import ui

from zoo.app.chooser import choose_paths
from zoo.app.fitting import check_settings, list_fitting
from zoo.app.session import Session
from zoo.app.typed import list_alternatives, read_path, read_typed, write_typed
from zoo.app.watching import watch
from zoo.app.widgets import box, choice, fill_later, fold, icon_action, text_field
from zoo.app.wording import label_and_unit, label_settings
from zoo.app.worker import complaining
from zoo.assays.base import AssaySettings, find_assay
from zoo.assays.viewing import find_viewer
from zoo.errors import UserError
from zoo.settings import configure, describe, format_value

TYPING_PAUSE_MS = 200
SET_ELSEWHERE = ("overwrite", "gates", "edits")
BOUNDS = {"gt": "more than", "ge": "at least", "lt": "less than", "le": "at most"}
Options = Mapping[str, Mapping[str, str]]
"""For some settings, the values to choose from, each with its label."""
OnChange = Callable[[], Awaitable[None]]


class Form:
    """It edits one dict of the document as the command line has it: text, and only what is no default."""

    def __init__(
        self,
        session: Session,
        settings: type[Any],
        part: str,
        on_change: OnChange | None = None,
        options: Options | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        self._session, self._experiment, self._part = session, session.experiment, part
        self._settings, self._on_change = settings, on_change
        self._options, self._labels, self._types = options or {}, labels or {}, get_type_hints(settings)
        self._metadata = {field.name: field.metadata for field in dataclasses.fields(settings)}
        self._defaults = {name: default for name, default, _ in describe(settings)}
        self._controls: dict[str, Any] = {}
        self._seen = self._values
        watch(lambda: self._values, self._follow_document)

    def show(self, *names: str) -> None:
        for name in names:
            with box("setting") as place:
                place.props.update({"data-setting": name, "title": name})
                self._controls[name] = self._control(name)
                text = label_settings(self._metadata[name]["description"], self._metadata)
                ui.label(text[:1].upper() + text[1:]).classes("help")

    def list_others(self, *names: str) -> list[str]:
        return [name for name in self._metadata if name not in names]

    def show_sections(self, *names: str) -> None:
        sections: dict[str, list[str]] = defaultdict(list, {"more settings": []})
        for name in sorted(names, key=AssaySettings.__annotations__.__contains__):
            usual = "batch" if name in AssaySettings.__annotations__ else "more settings"
            sections[self._metadata[name].get("section") or usual].append(name)
        for title, folded in sections.items():
            self.show_folded(title.capitalize(), *folded)

    def show_folded(self, title: str, *names: str) -> None:
        if names:
            with fold(title, is_open=any(name in self._values for name in names)):
                self.show(*names)

    @property
    def _values(self) -> dict[str, str]:
        return getattr(self._experiment.document, self._part)

    def _label(self, name: str) -> str:
        return self._labels.get(name) or label_and_unit(name)[0]

    def _control(self, name: str) -> Any:
        kinds, label, value = list_alternatives(self._types[name]), self._label(name), self._shown(name)
        if isinstance(value, bool):
            switch = ui.switch(label, value=value).props("dense")
            return switch.on_value_change(lambda event: self._set(name, format_value(event.value)))
        if isinstance(value, list):
            chips = ui.input_chips(label, value=value, new_value_mode="add-unique").props("dense outlined")
            return chips.on_value_change(lambda event: self._set_entries(name, event.value))
        if (options := self._options.get(name, _list_finite(kinds))) is None:
            control: Any = self._text(name, label, value)
        else:
            options = _with_option(options, value)
            control = choice(label, options, value or None, lambda value: self._set(name, value or ""))
            control.props("clearable" if self._defaults[name] is None else "")
        if self._metadata[name].get("is_path"):
            with control.add_slot("append"):
                browse = icon_action("folder_open", f"Browse for {label}", partial(self._browse, name))
                browse.on("click.stop", js_handler="() => {}")  # or the list of options opens too
        return control

    def _text(self, name: str, label: str, value: str) -> ui.input:
        def name_file(text: str) -> None:
            """The field shows only the start of a long path."""
            if Path(text).is_absolute():
                field.props["hint"] = Path(text).name
            else:  # even an empty hint takes a line
                field.props(remove="hint")

        async def on_typing() -> None:
            field.error, typed = None, (field.value or "").strip()
            name_file(typed)
            if typed == self._shown(name):
                return
            try:
                text = self._read(name, typed)
            except UserError as error:
                field.error = str(error)
                return
            if (understood := write_typed(text, self._types[name])).replace(" ", "") != typed.replace(
                " ", ""
            ):
                field.props["hint"] = f"Read as {understood} {unit}"
            await self._set(name, text, is_typed=True)

        unit, default = label_and_unit(name)[1], write_typed(self._default_text(name), self._types[name])
        field = text_field(label, value).on_value_change(on_typing)
        field.props(f"debounce={TYPING_PAUSE_MS} hide-bottom-space no-error-icon stack-label")
        field.props.update(suffix=unit, placeholder=default)
        name_file(value)
        return field

    def _read(self, name: str, typed: str) -> str:
        """It checks the field alone. Whether the settings fit together shows where they are used."""
        metadata, text = self._metadata[name], read_typed(typed, self._types[name], label_and_unit(name)[1])
        try:
            configure(self._settings, {name: text} if text else {})
        except UserError as error:
            if error.setting == name:
                bounds = [f"{words} {metadata[key]:,}" for key, words in BOUNDS.items() if key in metadata]
                advice = f"Give {' and '.join(bounds)}." if bounds else _advise(error, self._types[name])
                raise UserError(advice[:1].upper() + advice[1:]) from None
        return read_path(text) if metadata.get("is_path") else text

    async def _browse(self, name: str) -> None:
        if paths := await choose_paths(self._session, f"Choose: {self._label(name)}", several=False):
            self._display(name, paths[0])

    def _default_text(self, name: str) -> str:
        return "" if self._defaults[name] in (None, [], ()) else format_value(self._defaults[name])

    def _shown(self, name: str) -> Any:
        """The document's value, as its control holds it."""
        kinds, text = list_alternatives(self._types[name]), self._values.get(name, self._default_text(name))
        if get_origin(kinds[0]) is dict:
            return [f"{key[len(name) + 1 :]}={text}" for key, text in _entries(self._values, name).items()]
        is_switch = kinds == [bool] and self._defaults[name] is not None
        return text == "true" if is_switch else write_typed(text, self._types[name])

    def _display(self, name: str, value: Any) -> None:
        if type(control := self._controls[name]) is ui.select:
            control.set_options(_with_option(dict(control.options), value), value=value or None)
        else:
            control.value = value

    def _follow_document(self) -> None:
        """After undo, or a change from elsewhere. What the user has typed stays as typed."""
        seen, self._seen = self._seen, self._values
        for name in {key.partition(".")[0] for key, _ in seen.items() ^ self._values.items()}:
            if name in self._controls:
                self._display(name, self._shown(name))

    async def _set_entries(self, name: str, pairs: list[str]) -> None:
        if pairs != self._shown(name):
            entries = dict(f"{name}.{pair}".partition("=")[::2] for pair in pairs)
            entries = {key.strip(): text.strip() for key, text in entries.items()}
            await self._write(name, dict.fromkeys(_entries(self._values, name), "") | entries, False)

    async def _set(self, name: str, text: str, is_typed: bool = False) -> None:
        if (text or self._default_text(name)) != self._values.get(name, self._default_text(name)):
            await self._write(name, {name: "" if text == self._default_text(name) else text}, is_typed)

    async def _write(self, name: str, changes: dict[str, str], is_typed: bool) -> None:
        def apply(values: dict[str, str]) -> dict[str, str]:
            return {key: text for key, text in (values | changes).items() if text}

        edit = self._experiment.type_in if is_typed else self._experiment.edit
        with complaining():
            edit(f"Change “{self._label(name)}”", **{self._part: apply(self._values)})
            self._seen = apply(self._seen)
        if self._on_change:
            await self._on_change()


def settings_panel(session: Session, on_change: OnChange | None = None) -> None:
    """The assay's settings, the few that matter first."""

    def look() -> tuple[Options, set[str]]:
        document, files = experiment.document, []
        with suppress(UserError):  # the picture beside the form says why
            files = [file.path for file in experiment.previews().plan.files]
        unused = find_viewer(document.assay).list_unused(files) if files else ()
        return list_fitting(document, experiment.planner), set(unused) - document.settings.keys()

    def show(options: Options, unused: set[str]) -> None:
        assay = experiment.document.assay
        form = Form(session, find_assay(assay).settings, "settings", on_change, options)
        check = fill_later(
            lambda: check_settings(experiment.document, experiment.planner), lambda _: None, "stack quiet"
        )
        watch(lambda: experiment.document.settings, check.refresh)
        first = find_viewer(assay).first or form.list_others(*AssaySettings.__annotations__)
        form.show(*(name for name in first if name not in unused))
        form.show_sections(*form.list_others(*first, *unused, *SET_ELSEWHERE))

    experiment = session.experiment
    fill_later(look, lambda found: show(*found))


def as_options(values: Sequence[str], label: Callable[[str], str] = str) -> dict[str, str]:
    return {value: label(value) for value in values}


def _entries(values: Mapping[str, str], name: str) -> dict[str, str]:
    return {key: text for key, text in values.items() if key.startswith(f"{name}.")}


def _with_option(options: Mapping[str, str], value: str) -> dict[str, str]:
    label = str(Path(*Path(value).parts[-2:])) if Path(value).is_absolute() else value
    return {**options, value: options.get(value, label)} if value else dict(options)


def _list_finite(kinds: list[Any]) -> dict[str, str] | None:
    if kinds == [bool]:
        return {"true": "yes", "false": "no"}
    if all(get_origin(kind) is Literal for kind in kinds):
        return {str(value): str(value).replace("_", " ") for kind in kinds for value in get_args(kind)}
    return None


def _advise(error: UserError, kind: Any) -> str:
    items = get_args(sequence := list_alternatives(kind)[0])
    if get_origin(sequence) is tuple and ... not in items:
        return f"Give {len(items)} numbers."
    if error.remedy.startswith("input should"):  # pydantic's words
        return "That is not understood here. The line below says what it takes."
    text = str(error)
    return (
        label_settings(text.partition(": ")[2] if text.startswith(f"{error.setting}=") else text, []) or text
    )
