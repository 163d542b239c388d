"""The picture behind a row of the results."""

from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from zoo.app.canvas import Canvas, CanvasContent, best_plane
from zoo.app.screens import Go
from zoo.app.session import Session
from zoo.app.widgets import action, box, facts, fill_later, heading, hint, icon_action, popup


class Found(NamedTuple):
    drawing: CanvasContent
    caption: str
    place: dict[str, Any]
    """As Preview's position."""


def show_rows(session: Session, go: Go, table: pl.DataFrame, order: pl.Series, place: int) -> None:
    """A dialog on the row at ``place``, from which the others in ``order`` are a key away."""
    experiment, at = session.experiment, order.index_of(place) or 0

    def look() -> Found:
        previews, tables = experiment.previews_as_run(), experiment.tables()
        row = previews.trace_row(table.row(order[at], named=True), tables)
        view, marked = previews.of_row(row, tables)
        plane = best_plane(view, marked)
        depth = f"plane {plane + 1} of {planes}" if (planes := len(getattr(view, "labels", ()))) > 1 else ""
        caption = ", ".join(filter(None, [Path(row["file"]).name, view.caption, depth]))
        index = previews.of(row["file"]).find(row, tables).view
        spot = {"file": row["file"], "view": index, "plane": plane, "marked": marked}
        return Found(CanvasContent.of_view(view, plane, marked, crops=True), caption, spot)

    def draw(found: Found) -> None:
        Canvas("Picture of the row").show(found.drawing)
        with box("line"):
            hint(found.caption).classes("grow")
            action("Open in Preview", lambda: open_preview(found.place), "open_in_full")

    def open_preview(spot: dict[str, Any]) -> None:
        vars(experiment.position).update(spot)
        dialog.close()
        go("Preview")

    def describe() -> None:
        row = table.row(order[at], named=True)
        title.text = Path(row.get("file") or "").name or str(
            row.get("well") or row.get("treatment") or "This row"
        )
        count.text = f"{at + 1:,} of {len(order):,}"
        with details.clear():
            facts({name: value for name, value in row.items() if name != "file"})

    async def step(by: int) -> None:
        nonlocal at
        at = (at + by) % len(order)
        describe()
        await picture.refresh()

    dialog, content = popup("wide tall")
    with content:
        with box("line"):
            title, count = heading("").classes("grow"), hint("")
            icon_action("chevron_left", "Previous row", lambda: step(-1))
            icon_action("chevron_right", "Next row", lambda: step(1))
            icon_action("close", "Close", dialog.close)
        with box("columns picture"):
            picture = fill_later(look, draw, "stack tight")
            details = box("scrolls")
    dialog.on("keydown.left", lambda: step(-1)).on("keydown.right", lambda: step(1))
    describe()
