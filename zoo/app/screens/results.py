"""The report, the tables, and the picture behind a row."""

from functools import partial
from pathlib import Path
from typing import Any

from nicegui import ui

from zoo.app.canvas import Canvas, CanvasContent, best_plane
from zoo.app.project import Project
from zoo.app.screens import Go
from zoo.app.screens.run import has_results
from zoo.app.session import Session
from zoo.app.watching import report_frame
from zoo.app.widgets import (
    action,
    box,
    data_table,
    facts,
    fill_later,
    heading,
    hint,
    icon_action,
    popup,
    toggle,
)
from zoo.assays.base import Tables

REPORT = "report"


def show(session: Session, go: Go) -> None:
    project = session.project
    if has_results(project, go, "Results"):
        fill_later(project.tables, partial(_sheets, project), "page stack tight")


def _sheets(project: Project, tables: Tables) -> None:
    def open_sheet(name: str) -> None:
        at.sheet = name
        advice.text = "" if name == REPORT else "Click a heading to sort, and a row to see its picture."
        with sheet.clear():
            if name == REPORT:
                report_frame(project.output)
            else:
                order = at.orders.setdefault(name, {})
                data_table(tables[name], order, partial(_show_row, project)).classes("fill")

    at, names = project.position, {REPORT: "report.html"} | {name: f"{name}.csv" for name in tables}
    at.sheet = at.sheet if at.sheet in names else REPORT
    with box("line"):
        toggle(names | {REPORT: "Report"}, at.sheet, open_sheet)
        advice = hint("").classes("grow")
        action("Download", lambda: ui.download.file(project.output / names[at.sheet]), "download")
    sheet = box("fill stack")
    open_sheet(at.sheet)


def _show_row(project: Project, row: dict[str, Any]) -> None:
    def look() -> tuple[CanvasContent, str]:
        view, marked = project.previews_as_run().of_row(row, project.tables())
        plane = best_plane(view, marked)
        depth = f"plane {plane + 1} of {planes}" if (planes := len(getattr(view, "labels", ()))) > 1 else ""
        caption = ", ".join(filter(None, [view.caption, depth]))
        return CanvasContent.of_view(view, plane, marked, crops=True), caption

    def draw(found: tuple[CanvasContent, str]) -> None:
        Canvas("Picture of the row").show(found[0])
        hint(found[1])

    dialog, content = popup("wide tall")
    with content:
        with box("line"):
            heading(Path(row.get("file") or "This row").name).classes("grow")
            icon_action("close", "Close", dialog.close)
        with box("columns picture"):
            fill_later(look, draw, "stack tight")
            facts({name: value for name, value in row.items() if name != "file"})
