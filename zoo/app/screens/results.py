"""The report, the tables with the picture behind each row, the flagged images, and every file."""

import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import polars as pl
from nicegui import run, ui

from zoo.app.comparing import COMPARISON
from zoo.app.experiment import ANALYSIS, Experiment
from zoo.app.freshness import mark_name, with_results
from zoo.app.outputs import FLAGS, list_files, list_flagged, write_archive
from zoo.app.rows import show_rows
from zoo.app.screens import Go
from zoo.app.session import Session
from zoo.app.tables import DataTable
from zoo.app.watching import report_frame
from zoo.app.widgets import action, box, fill_later, heading, hint, text_field
from zoo.app.wording import make_rewording
from zoo.report.wording import format_count

REPORT, FLAGGED, FILES = "Report", "Flagged images", "All files"
NOT_OF_THE_BATCH = ("app", "models", "sample", "training", "kept")


class Contents(NamedTuple):
    tables: list[str]
    flagged: pl.DataFrame
    reword: Callable[[str], str]


def show(session: Session, go: Go) -> None:
    screen, work = partial(ResultsScreen, session, go), partial(_list_contents, session.experiment)
    with_results(session, go, screen, "columns results", work)


def _list_contents(experiment: Experiment) -> Contents:
    """It reads no table of cells, which may be large."""
    names = experiment.results().table_names
    flaggable = [name for name in names if FLAGS in experiment.results().list_columns(name)]
    flagged = list_flagged({name: experiment.table(name) for name in flaggable})
    return Contents(names, flagged, make_rewording(experiment.results().record))


class ResultsScreen:
    def __init__(self, session: Session, go: Go, contents: Contents) -> None:
        self._session, self._go, self._experiment = session, go, session.experiment
        self._flagged, self._memory = contents.flagged, session.experiment.memory("results")
        self._reword = contents.reword
        self._entries: dict[str, ui.element] = {}
        with box("side stack nav").props("role=navigation"):
            self._entry(REPORT, "article")
            if len(contents.flagged):
                self._entry(FLAGGED, "outlined_flag", len(contents.flagged))
            ui.label("Tables").classes("caption")
            for name in contents.tables:
                self._entry(f"{name}.csv", "table_chart")
            ui.label("Downloads").classes("caption")
            self._entry(FILES, "folder_open")
        self._sheet = box("middle stack")
        self._open(self._memory["sheet"] if self._memory.get("sheet") in self._entries else REPORT)

    def _entry(self, name: str, icon: str, count: int = 0) -> None:
        with ui.element("button").classes("row-button line").on("click", lambda: self._open(name)) as entry:
            entry.props["aria-label"] = name
            ui.icon(icon, size="18px")
            ui.label(name).classes("grow one-line")
            if count:
                ui.label(f"{count:,}").classes("chip warning")
        self._entries[name] = entry

    def _open(self, sheet: str) -> None:
        experiment, self._memory["sheet"] = self._experiment, sheet
        for name, entry in self._entries.items():
            entry.classes(**{"add" if name == sheet else "remove": "chosen"})
        with self._sheet.clear():
            if sheet == REPORT:
                with box("line"):
                    heading(REPORT).classes("grow")
                    action("Download", partial(self._download, "report.html"), "download")
                report_frame(experiment.folder, self._reword)
            elif sheet == FLAGGED:
                self._table(sheet, self._flagged)
            elif sheet == FILES:
                fill_later(partial(list_files, experiment.folder), self._files, "fill stack")
            else:
                work = partial(experiment.table, sheet.removesuffix(".csv"))
                fill_later(work, partial(self._table, sheet), "fill stack")

    def _table(self, sheet: str, table: pl.DataFrame) -> None:
        def show_row(place: int) -> None:
            show_rows(self._session, self._go, table, shown.rows, place)

        with box("line"):
            heading(sheet)
            hint(
                f"{format_count(len(table), 'row')}. Click one for its picture, or a heading to sort."
            ).classes("grow")
            self._search_field().on_value_change(lambda event: shown.search(event.value))
            if sheet != FLAGGED:
                action("Download", partial(self._download, sheet), "download")
        shown: DataTable = DataTable(
            table, self._memory.setdefault("orders", {}).setdefault(sheet, {}), show_row
        )
        shown.grid.classes("fill")

    def _files(self, files: pl.DataFrame) -> None:
        async def download_all() -> None:
            folder = self._experiment.folder
            pack = partial(write_archive, folder, files["name"][shown.rows], Path(_scratch().name, "all.zip"))
            if archive := await run.io_bound(pack):
                ui.download.file(archive, mark_name(self._experiment, f"{folder.name}.zip"))

        with box("line"):
            heading(FILES)
            hint(f"{format_count(len(files), 'file')}. Click one to download it.").classes("grow")
            self._search_field().on_value_change(lambda event: shown.search(event.value))
            action("Download as ZIP", download_all, "download")
        shown: DataTable = DataTable(
            files, None, lambda place: self._download(files["name"][place]), "Download"
        )
        shown.grid.classes("fill files")

    def _search_field(self) -> ui.input:
        return text_field("Search").props("clearable debounce=250").classes("search")

    def _download(self, name: str) -> None:
        top, called = name.partition("/")[0], Path(name).name
        if top not in NOT_OF_THE_BATCH:
            called = mark_name(self._experiment, name, COMPARISON if top == COMPARISON else ANALYSIS)
        ui.download.file(self._experiment.folder / name, called)


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """It lasts as long as the app, since the browser fetches a file after it is made."""
    return tempfile.TemporaryDirectory()
