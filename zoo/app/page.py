"""The page: a header with a tab for each screen, above the screen that is open."""

from functools import partial
from importlib import import_module
from pathlib import Path

from fastapi import FastAPI
from nicegui import app, events, ui

from zoo.app.project import Choices
from zoo.app.session import Session
from zoo.app.watching import POLL_SECONDS, progress_text
from zoo.app.widgets import action, box, command_box, fill_later, heading, hint, popup
from zoo.app.worker import complain, compute_or_complain

TABS = ("Files", "Preview", "Run", "Results", "Gates", "Compare", "Models")
NEED_FILES = ("Preview", "Run", "Results", "Gates", "Compare")
MOST_SETTINGS_BYTES = 50_000_000
ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">'
    '<circle cx="16" cy="16" r="15" fill="#0072b2"/><circle cx="19" cy="13" r="6" fill="#fff"/></svg>'
)


def web_app(token: str) -> FastAPI:
    session, outer = Session(), FastAPI(openapi_url=None)
    ui.add_css(Path(__file__).with_name("style.css"), shared=True)
    ui.page("/")(lambda: Page(session).show())
    app.on_shutdown(session.cancel_jobs)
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
    """A screen is a module with ``show(session, go)``. ``go(TAB)`` opens one."""

    def __init__(self, session: Session) -> None:
        self._session = session
        ui.colors(primary="#0072b2", negative="#b3261e")
        with box("top"):
            ui.label("cytozoo").classes("brand")
            self._assay = ui.label().classes("assay")
            with ui.tabs().props("no-caps dense active-color=primary") as self._tabs:
                self._tab = {name: ui.tab(name) for name in TABS}
            self._tabs.on("update:model-value", lambda event: self.go(event.args), [None])
            self._status = ui.label().classes("status grow")
            action("Command", self._show_commands, "terminal").props(remove="outline").props("flat")
            self._save = action("Save settings", self._download, "save").props(remove="outline").props("flat")
            self._upload = ui.upload(auto_upload=True, max_file_size=MOST_SETTINGS_BYTES).classes("hidden")
            self._upload.on_upload(self._load)
            self._upload.on_rejected(lambda: complain("That is too large for a settings file."))
            load = ui.button("Load settings", icon="file_open").props("flat no-caps no-wrap")
            load.on("click", js_handler=f"() => getElement({self._upload.id}).$refs.qRef.pickFiles()")
        self._screen = box("screen")
        ui.timer(2 * POLL_SECONDS, self._show_status)

    def show(self) -> None:
        self.go(self._session.tab)

    def go(self, tab: str) -> None:
        session = self._session
        has_files = session.assay is not None and bool(session.project.choices.inputs)
        for name in NEED_FILES:
            self._tab[name].set_enabled(has_files)
        self._tabs.value = session.tab = tab if tab in TABS and self._tab[tab].enabled else "Files"
        self._assay.text = (session.assay or "").capitalize()
        self._save.set_enabled(session.assay is not None)
        self._screen.props["data-tab"] = session.tab
        with self._screen.clear():
            import_module(f"zoo.app.screens.{session.tab.lower()}").show(session, self.go)

    def _show_status(self) -> None:
        running = [job for job in self._session.jobs if job.state == "running"]
        self._status.text = progress_text(running[-1])[0] if running else ""

    def _show_commands(self) -> None:
        def commands() -> list[list[str]]:
            found = [job.words] if (job := session.training_job) else []
            if session.assay and (project := session.project).choices.inputs:
                found = [project.simulated, project.analyze_words(), project.compared, *found]
            return [words for words in found if words]

        def show(found: list[list[str]]) -> None:
            purpose = "In a terminal, these repeat what you have set up here."
            hint(purpose if found else "Choose some files first.")
            for words in found:
                command_box(words)

        session = self._session
        dialog, content = popup("wide")
        with content:
            heading("Command line")
            fill_later(commands, show)
            with box("line end"):
                action("Close", dialog.close)

    def _download(self) -> None:
        choices = self._session.project.choices
        ui.download.content(choices.as_json(), f"{choices.assay}_settings.json", "application/json")

    async def _load(self, event: events.UploadEventArguments) -> None:
        content = await event.file.read()
        if saved := await compute_or_complain(partial(Choices.read, event.file.name, content)):
            self._session.load(saved)
            ui.notify(f"Loaded {event.file.name}.")
            self.show()
        self._upload.reset()
