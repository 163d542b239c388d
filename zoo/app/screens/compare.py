"""Putting files into groups, and comparing them."""

from functools import partial
from typing import NamedTuple

import polars as pl
from nicegui import ui

from zoo.app.comparing import COMPARISON, choose_comparison, list_groups, member_column, run_comparison
from zoo.app.experiment import Experiment
from zoo.app.form import Form, as_options
from zoo.app.freshness import describe_changes, mark_name, with_results
from zoo.app.screens import Go
from zoo.app.session import Session
from zoo.app.tables import DataTable
from zoo.app.watching import watch
from zoo.app.widgets import (
    action,
    box,
    choice,
    fill_later,
    grid_column,
    heading,
    hint,
    message,
    save_buttons,
    short_names,
    text_field,
)
from zoo.app.wording import column_label, label_settings
from zoo.app.worker import succeeds
from zoo.assays.base import Tables
from zoo.report.page import Picture
from zoo.workflows.comparing.settings import CompareSettings
from zoo.workflows.running.results import Results, number_columns

SHEET_COLUMNS = {"label": "Group", "replicate": "Replicate"}
FIRST = {"value": "Measurement", "by": "Groups", "unit": "Independent sample"}
OWN = ("pattern", "samples", "file", "overwrite")
"""The settings that the page fills in itself, or has no use for."""
TEST_COLUMNS = ("within", "p_adjusted", "group_a", "group_b", "n_a", "n_b", "test", "p_value", "effect_size")


class Outcome(NamedTuple):
    results: Results
    tables: Tables
    plot: Picture
    changes: list[str]


def show(session: Session, go: Go) -> None:
    def prepare() -> Tables:
        name, settings = choose_comparison(experiment.document, tables := experiment.tables())
        if not experiment.document.compared:
            experiment.fill_in(compared=name, comparison=settings)
        return {name: table for name, table in tables.items() if number_columns(table)}

    experiment = session.experiment
    with_results(session, go, partial(_screen, session, go), "columns compare", prepare)


def _screen(session: Session, go: Go, tables: Tables) -> None:
    def change_table(name: str) -> None:
        settings = experiment.document.comparison
        lost = {
            key for key in (*FIRST, "within") if settings.get(key) not in [*tables[name].columns, "label"]
        }
        kept = {key: text for key, text in settings.items() if key not in lost}
        experiment.edit("Compare another table", compared=name, comparison=kept)
        go("Compare")

    async def compare() -> None:
        if await succeeds(partial(run_comparison, experiment)):
            await outcome.refresh()

    experiment = session.experiment
    name = choose_comparison(experiment.document, tables)[0]
    table = tables[name]
    columns = as_options(["label", "replicate", *table.columns], column_label)
    options = dict.fromkeys(("by", "unit", "within", "day"), columns)
    options["value"] = as_options(number_columns(table), column_label)
    with box("side stack"):
        heading(f"1. Put {member_column(table) or 'file'}s into groups")
        _groups(experiment, table)
    with box("side stack"):
        heading("2. Choose what to compare")
        choice("Table", list(tables), name, change_table)
        form = Form(session, CompareSettings, "comparison", options=options, labels=FIRST)
        form.show(*FIRST)
        action("Compare", compare, "bar_chart", main=True)
        form.show_folded("More settings", *form.list_others(*FIRST, *OWN))
    outcome = fill_later(partial(_read, experiment), partial(_comparison, experiment), "middle stack scrolls")
    watch(lambda: experiment.document, outcome.refresh)


def _groups(experiment: Experiment, table: pl.DataFrame) -> None:
    def fill() -> None:
        groups = list_groups(experiment.document, table)
        names = short_names(groups)
        grid.rows = [{"file": file, "name": names[file], **cells} for file, cells in groups.items()]
        grid.selected = []

    def assign(cells: dict[str, str]) -> None:
        if not grid.selected or not cells:
            ui.notify("Tick some rows, and name their group or replicate.")
            return
        document = experiment.document
        changed = {row["file"]: document.groups.get(row["file"], {}) | cells for row in grid.selected}
        comparison = document.comparison | ({"by": "label"} if cells.get("label") else {})
        experiment.edit("Change the groups", groups=document.groups | changed, comparison=comparison)
        fill()

    def assign_typed() -> None:
        assign({name: text for name, field in fields.items() if (text := field.value.strip())})

    if (member := member_column(table)) is None:
        hint("This table has no files or wells. Choose its column of groups under “Groups”.")
        return
    search = text_field("Show only names with").props("clearable")
    columns = [grid_column(*pair) for pair in ({"name": member.capitalize()} | SHEET_COLUMNS).items()]
    grid = ui.table(rows=[], columns=columns, row_key="file", selection="multiple")
    grid.classes("fill").props("dense flat bordered virtual-scroll hide-bottom")
    search.on_value_change(lambda event: grid.set_filter(event.value or ""))
    with box("line"):
        fields = {
            name: text_field(label).classes("grow").on("keydown.enter", assign_typed)
            for name, label in SHEET_COLUMNS.items()
        }
        action("Assign", assign_typed)
    with box("line"):
        for name, label in SHEET_COLUMNS.items():
            action(f"Clear {label.lower()}", partial(assign, {name: ""})).props(
                "flat dense", remove="outline"
            )
    hint("Tick some, and name their group. Those of one dish or animal share a replicate.")
    fill()


def _read(experiment: Experiment) -> Outcome | None:
    if not experiment.was_made(COMPARISON) or not (folder := experiment.folder / COMPARISON).is_dir():
        return None
    results = Results(folder, "compare")
    png, svg = ((folder / f"plot.{kind}").read_bytes() for kind in ("png", "svg"))
    plot = Picture(png, "Comparison of the groups", svg=svg)
    return Outcome(results, results.tables, plot, experiment.list_changes(COMPARISON))


def _comparison(experiment: Experiment, outcome: Outcome | None) -> None:
    if outcome is None:
        hint(
            "Tests count files, wells or replicates, not cells. With fewer than four in each of two groups, "
            "the usual test cannot reach p < 0.05."
        )
        return
    settings, tables = outcome.results.record["settings"], outcome.tables
    if outcome.changes:
        advice = "Press Compare" if experiment.is_current() else "Update the results, and press Compare"
        message(f"{describe_changes(outcome.changes)} {advice} for new p-values.", "note stale")
    with box("stack" + " outdated" * bool(outcome.changes)):
        with box("line"):
            by = column_label(settings["by"] or "label").lower()
            heading(f"{column_label(settings['value'])} by {by}").classes("grow")
            save_buttons(
                lambda kind: mark_name(experiment, f"comparison.{kind}", COMPARISON), lambda: outcome.plot
            )
        ui.element("img").classes("figure").props.update(src=outcome.plot.uri, alt=outcome.plot.caption)
        tests = tables["tests"].select(pl.selectors.by_name(*TEST_COLUMNS, require_all=False))
        for table in (tests, tables["groups"]):
            DataTable(table).grid.props("hide-bottom" if len(table) < 20 else "")
        for note in outcome.results.record["notes"]:
            message(label_settings(note, settings, FIRST), "note")
