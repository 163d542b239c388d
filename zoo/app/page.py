"""The page: a header with a tab for each screen, above the screen that is open."""

from functools import partial
from pathlib import Path

from fastapi import FastAPI
from nicegui import app, background_tasks, events, ui

from zoo.app.comparing import COMPARISON, compare_words
from zoo.app.document import Document
from zoo.app.preloading import list_tabs, load_screen, preload
from zoo.app.saving import encode_document
from zoo.app.screens import TABS
from zoo.app.session import HOME, Session, read_settings
from zoo.app.watching import POLL_SECONDS, progress_text, watch
from zoo.app.widgets import (
    action,
    box,
    choose_answer,
    command_box,
    fill_later,
    heading,
    hint,
    icon_action,
    popup,
)
from zoo.app.worker import complain, complaining, compute_or_complain

MOST_SETTINGS_BYTES = 50_000_000
PRELOAD_AFTER_SECONDS = 0.5
OPEN, APPLY = "Open it", "Apply its settings here"
ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">'
    '<circle cx="16" cy="16" r="15" fill="#0072b2"/><circle cx="19" cy="13" r="6" fill="#fff"/></svg>'
)


def web_app(token: str) -> FastAPI:
    session, outer = Session(), FastAPI(openapi_url=None)
    for styles in sorted(Path(__file__).parent.glob("*.css"), key=lambda path: (path.stem != "style", path)):
        ui.add_css(styles, shared=True)
    ui.page("/")(lambda: Page(session).go(session.tab))
    app.on_shutdown(session.close)
    ui.run_with(
        outer,
        mount_path=f"/{token}",
        title="cytozoo",
        favicon=ICON,
        language="en-US",
        tailwind=False,
        reconnect_timeout=30,
        binding_refresh_interval=None,
        gzip_middleware_factory=None,
    )
    return outer


class Page:
    def __init__(self, session: Session) -> None:
        self._session, self._open_tab = session, session.tab
        self._drawn: object = None
        self._follows_document = False
        ui.colors(primary="#0072b2", negative="#b3261e", positive="#1b7f5a")
        with box("top"):
            with ui.element("button").classes("home").on("click", lambda: self.go(HOME)) as home:
                home.props.update({"aria-label": HOME, "title": "All experiments"})
                box("logo")
                with box("names"):
                    self._name, self._status = ui.label().classes("name"), ui.label().classes("status")
            with ui.tabs().props("no-caps dense active-color=primary") as self._tabs:
                self._tab = {name: ui.tab(name) for name in TABS}
            self._tabs.on("update:model-value", lambda event: self.go(event.args), [None])
            box("grow")
            with box("line tools-of-page") as self._tools:
                self._undo = icon_action("undo", "Undo", partial(self._rewind, True))
                self._redo = icon_action("redo", "Redo", partial(self._rewind, False))
                icon_action("terminal", "Command", self._show_commands)
                icon_action("save_alt", "Save settings", self._download)
            self._upload = ui.upload(auto_upload=True, max_file_size=MOST_SETTINGS_BYTES).classes("hidden")
            self._upload.on_upload(self._load)
            self._upload.on_rejected(lambda: complain("That is too large for a settings file."))
            load = icon_action("file_open", "Load settings", lambda: None)
            load.on("click", js_handler=f"() => getElement({self._upload.id}).$refs.qRef.pickFiles()")
        self._screen = box("screen").props("role=main")
        ui.keyboard(self._on_key, ignore=["input", "textarea"])
        ui.timer(2 * POLL_SECONDS, self._show_status)
        watch(lambda: session.current and (session.current, session.current.document), self._follow)
        ui.timer(PRELOAD_AFTER_SECONDS, self._preload, once=True)
        watch(lambda: session.current and (session.current, session.current.is_running), self._preload)

    def _preload(self) -> None:
        background_tasks.create_lazy(preload(self._session), name="preload")

    def go(self, tab: str) -> None:
        session, experiment = self._session, self._session.current
        if experiment is None or tab == HOME:
            tab = HOME
        else:
            document = experiment.document
            is_allowed = tab in list_tabs(document.assay) and (document.inputs or not TABS[tab])
            tab = experiment.position.tab = tab if is_allowed else "Files"
        session.tab = self._open_tab = tab
        self._drawn = experiment and (experiment, experiment.rewinds)
        self._show_header()
        self._screen.props["data-tab"] = tab
        with self._screen.clear():
            screen = load_screen(tab).show(session, self.go)
        self._follows_document = getattr(screen, "follows_document", False)

    def _follow(self) -> None:
        """After undo or redo, or when another page has opened another experiment."""
        experiment = self._session.experiment
        self._show_header()
        if self._drawn != (experiment, experiment.rewinds):
            is_same = isinstance(self._drawn, tuple) and self._drawn[0] is experiment
            self._drawn = experiment, experiment.rewinds
            if not (is_same and self._follows_document and experiment.document.inputs):
                self.go(self._open_tab)

    def _show_header(self) -> None:
        experiment = self._session.current if self._open_tab != HOME else None
        self._name.text = experiment.folder.name if experiment else "cytozoo"
        self._tabs.value = self._open_tab if experiment else None
        for element in (self._tabs, self._tools):
            element.set_visibility(experiment is not None)
        if experiment:
            for name, needs_files in TABS.items():
                self._tab[name].set_visibility(name in list_tabs(experiment.document.assay))
                self._tab[name].set_enabled(bool(experiment.document.inputs) or not needs_files)
            for verb, button, steps in (
                ("Undo", self._undo, experiment.past),
                ("Redo", self._redo, experiment.future),
            ):
                button.set_enabled(bool(steps))
                button.props["title"] = f"{verb}: {steps[-1].name}" if steps else verb
        self._show_status()

    def _show_status(self) -> None:
        experiment, text = self._session.current, ""
        if experiment and self._open_tab != HOME:
            experiment.save_position()
            text = f"{experiment.document.assay.capitalize()} · saved"
        running = [job for job in self._session.jobs if job.state == "running"]
        self._status.text = progress_text(running[-1])[0] if running else text

    def _on_key(self, event: events.KeyEventArguments) -> None:
        key, held = event.key.name.lower(), event.modifiers
        if event.action.keydown and (held.ctrl or held.meta) and key in ("z", "y") and self._open_tab != HOME:
            with complaining():
                self._rewind(key == "z" and not held.shift)

    def _rewind(self, goes_back: bool) -> None:
        experiment = self._session.experiment
        if steps := experiment.past if goes_back else experiment.future:
            text = f"{'Undone' if goes_back else 'Redone'}: {steps[-1].name}"
            experiment.undo() if goes_back else experiment.redo()
            ui.notify(text, timeout=1500)
            self._follow()

    def _show_commands(self) -> None:
        def list_commands() -> list[list[str]]:
            document = experiment.document
            found = [document.simulated, experiment.analyze_words() if document.inputs else []]
            if experiment.was_made(COMPARISON) and experiment.has_results:
                found.append(compare_words(experiment))
            return [words for words in [*found, *(model.words for model in document.models)] if words]

        def show(found: list[list[str]]) -> None:
            purpose = "In a terminal, these repeat what you have set up here."
            hint(purpose if found else "Choose some files first.")
            for words in found:
                command_box(words)

        experiment = self._session.experiment
        dialog, content = popup("wide")
        with content:
            heading("Command line")
            fill_later(list_commands, show)
            with box("line end"):
                action("Close", dialog.close)

    def _download(self) -> None:
        experiment = self._session.experiment
        content = encode_document(experiment.document, experiment.folder)
        ui.download.content(content, f"{experiment.folder.name}.json", "application/json")

    async def _load(self, event: events.UploadEventArguments) -> None:
        session, name, content = self._session, event.file.name, await event.file.read()
        self._upload.reset()
        if not (saved := await compute_or_complain(partial(read_settings, name, content))):
            return
        answer: str | None = OPEN
        if self._open_tab != HOME and session.experiment.document.assay == saved.document.assay:
            text = "Open it as an experiment of its own, or replace the settings, gates and comparison here."
            answer = await choose_answer(f"Load {name}", text, APPLY, OPEN)
        with complaining():
            if answer == APPLY:
                session.experiment.edit(f"Apply {name}", **_list_reusable(saved.document))
            elif answer == OPEN:
                session.adopt(saved)
            if answer:
                ui.notify(f"Loaded {name}.")
                self.go("Files")


def _list_reusable(document: Document) -> dict[str, object]:
    return {part: getattr(document, part) for part in ("settings", "compared", "comparison")}
