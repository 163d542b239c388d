"""Putting files into groups, and comparing them."""

from functools import partial
from pathlib import Path

import polars as pl
from nicegui import ui

from zoo.app.form import Form
from zoo.app.project import Project, member_column
from zoo.app.screens import Go
from zoo.app.screens.run import has_results
from zoo.app.session import Session
from zoo.app.widgets import (
    action,
    box,
    choice,
    data_table,
    fill_later,
    grid_column,
    heading,
    hint,
    message,
    save_buttons,
    short_names,
    text_field,
)
from zoo.app.wording import label_settings
from zoo.app.worker import succeeds
from zoo.assays.base import Tables
from zoo.assays.viewing import find_viewer
from zoo.report.page import Picture
from zoo.workflows.comparing.settings import CompareSettings
from zoo.workflows.running.results import Results, number_columns

SHEET_COLUMNS = {"label": "Group", "replicate": "Replicate"}
FIRST = ("value", "by", "unit")
OWN = ("pattern", "samples", "file", "overwrite")
"""The settings that the page fills in itself, or has no use for."""
TEST_COLUMNS = ("within", "test", "group_a", "group_b", "n_a", "n_b", "p_value", "p_adjusted", "effect_size")


def show(session: Session, go: Go) -> None:
    if has_results(session.project, go, "Compare"):
        fill_later(session.project.tables, partial(_screen, session, go), "columns compare")


def _screen(session: Session, go: Go, tables: Tables) -> None:
    def change_table(name: str) -> None:
        at.compared = name
        for key in ("value", "by", "unit", "within"):
            if project.choices.comparison.get(key) not in tables[name].columns:
                project.choices.comparison.pop(key, None)
        go("Compare")

    async def compare() -> None:
        if await succeeds(partial(project.compare, str(at.compared))):
            go("Compare")

    project, at = session.project, session.project.position
    tables = {name: table for name, table in tables.items() if number_columns(table)}
    if not tables:
        message("No table of these results has numbers to compare.", "note")
        return
    name, defaults = find_viewer(project.choices.assay).compared
    if at.compared is None and name in tables:
        at.compared = name
        filled = [column.name for column in tables[name] if column.count()]
        usable = {key: column for key, column in defaults.items() if column in filled}
        project.choices.comparison = usable | project.choices.comparison
    if at.compared not in tables:
        at.compared = min(tables, key=lambda name: ("file" not in tables[name], len(tables[name])))
    table = tables[str(at.compared)]
    columns = list(dict.fromkeys(["label", "replicate", *table.columns]))
    options = {"value": number_columns(table)} | dict.fromkeys(("by", "unit", "within", "day"), columns)
    groups = box("side stack")
    with box("side stack"):
        heading("2. Choose what to compare")
        choice("Table", list(tables), at.compared, change_table)
        form = Form(session, CompareSettings, project.choices.comparison, options=options)
        form.show(*FIRST)
        action("Compare", compare, "bar_chart", main=True)
        form.show_folded("More", *form.list_others(*FIRST, *OWN))
    with groups:
        heading(f"1. Put {member_column(table) or 'file'}s into groups")
        _groups(project, table, form.selects["by"])
    with box("middle stack scrolls"):
        if project.compared:
            fill_later(partial(_read, Path(project.compared[-1])), lambda found: _comparison(*found))
        else:
            hint("Tests count files, wells or replicates, not cells. Give each group at least three.")


def _groups(project: Project, table: pl.DataFrame, by: ui.select) -> None:
    def cells(file: str) -> dict[str, str]:
        return project.choices.groups.get(file, known[file])

    def fill() -> None:
        grid.rows = [{"file": file, "name": names[file], **cells(file)} for file in known]
        grid.selected = []

    def assign() -> None:
        if not grid.selected:
            ui.notify("Tick some rows first.")
            return
        groups = project.choices.groups = known | project.choices.groups
        entered = {name: text for name, field in fields.items() if (text := field.value.strip())}
        groups |= {row["file"]: groups[row["file"]] | entered for row in grid.selected}
        if "label" in entered:
            by.value = "label"
        fill()

    if (member := member_column(table)) is None:
        hint("This table has no files or wells. Choose the column of groups under By.")
        return
    table = table.with_columns(file=member)
    rows = table.select(pl.selectors.by_name("file", *SHEET_COLUMNS, require_all=False).cast(pl.String))
    rows = rows.drop_nulls("file").unique("file", keep="first", maintain_order=True)
    known = {row.pop("file"): {name: text for name, text in row.items() if text} for row in rows.to_dicts()}
    if project.choices.groups:  # files that were added since keep the group that their folder gave them
        project.choices.groups = known | project.choices.groups
    names = short_names(known)
    search = text_field("Show only names with").props("clearable")
    columns = [grid_column(*pair) for pair in ({"name": member.capitalize()} | SHEET_COLUMNS).items()]
    grid = ui.table(rows=[], columns=columns, row_key="file", selection="multiple")
    grid.classes("fill").props("dense flat bordered virtual-scroll hide-bottom")
    search.on_value_change(lambda event: grid.set_filter(event.value or ""))
    with box("line"):
        fields = {
            name: text_field(label).classes("grow").on("keydown.enter", assign)
            for name, label in SHEET_COLUMNS.items()
        }
        action("Assign", assign)
    hint("Tick some, and name their group. Those of one dish or animal share a replicate.")
    fill()


def _read(folder: Path) -> tuple[Results, Tables, Picture]:
    results = Results(folder, "compare")
    png, svg = ((folder / f"plot.{kind}").read_bytes() for kind in ("png", "svg"))
    return results, results.tables, Picture(png, "Comparison of the groups", svg=svg)


def _comparison(results: Results, tables: Tables, plot: Picture) -> None:
    settings = results.record["settings"]
    with box("line"):
        heading(f"{settings['value']} by {settings['by'] or 'group'}").classes("grow")
        save_buttons("comparison", lambda: plot)
    ui.element("img").classes("figure").props.update(src=plot.uri, alt=plot.caption)
    tests = tables["tests"].select(pl.selectors.by_name(*TEST_COLUMNS, require_all=False))
    for table in (tests, tables["groups"]):
        data_table(table, {}).props("hide-bottom" if len(table) < 20 else "")
    for note in results.record["notes"]:
        message(label_settings(note, settings), "note")
