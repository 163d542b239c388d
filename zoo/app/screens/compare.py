"""Putting files into groups, and comparing them."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple, get_args

import polars as pl
from nicegui import ui

from zoo.app.comparing import (
    COMPARISON,
    choose_comparison,
    list_groups,
    list_treatments,
    member_column,
    run_comparison,
)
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
from zoo.assays.base import Tables, find_assay
from zoo.io.tables.reading import escape_formulas
from zoo.processing.scales import Axis
from zoo.report.comparison_text import TESTS, tabulate_results
from zoo.report.page import Picture
from zoo.workflows.comparing.settings import CompareSettings, TestName
from zoo.workflows.running.results import Results, number_columns

SHEET_COLUMNS = {"label": "Group", "replicate": "Replicate"}
FIRST = {"value": "Measurement", "by": "Groups", "unit": "Independent sample", "test": "Test"}
OWN = ("pattern", "samples", "file", "overwrite")
"""The settings that the page fills in itself, or has no use for."""
HINT = (
    "Tests count files, wells or replicates, not cells. The usual rank test cannot reach p < 0.05 with three "
    "against three, and can with four against four. A t-test can with three, if the values are near normal."
)
ROWS_PER_PAGE = 30


class Outcome(NamedTuple):
    results: Results
    found: pl.DataFrame
    groups: pl.DataFrame
    methods: str
    plot: Picture
    changes: list[str]


def show(session: Session, go: Go) -> None:
    def prepare() -> tuple[Tables, Mapping[str, Axis]]:
        name, settings = choose_comparison(experiment.document, tables := experiment.tables())
        if not experiment.document.compared:
            experiment.fill_in(compared=name, comparison=settings)
        axes = find_assay(experiment.document.assay).describe_axes(tables)
        return {name: table for name, table in tables.items() if number_columns(table)}, axes

    experiment = session.experiment
    with_results(session, go, partial(_screen, session, go), "columns compare", prepare)


def _screen(session: Session, go: Go, found: tuple[Tables, Mapping[str, Axis]]) -> None:
    def change_table(name: str) -> None:
        settings = experiment.document.comparison
        lost = {
            key
            for key in ("value", "by", "unit", "within")
            if settings.get(key) not in [*tables[name].columns, "label"]
        }
        kept = {key: text for key, text in settings.items() if key not in lost}
        experiment.edit("Compare another table", compared=name, comparison=kept)
        go("Compare")

    async def compare() -> None:
        if await succeeds(partial(run_comparison, experiment)):
            await outcome.refresh()

    experiment, (tables, axes) = session.experiment, found
    name = choose_comparison(experiment.document, tables)[0]
    table = tables[name]
    columns = as_options(["label", "replicate", *table.columns], column_label)
    options = dict.fromkeys(("by", "unit", "within", "day"), columns)
    options["value"] = as_options(
        number_columns(table), lambda name: axes.get(name, Axis(column_label(name))).label
    )
    options["test"] = {test: TESTS[test][0].upper() + TESTS[test][1:] for test in get_args(TestName)}
    with box("side stack"):
        heading(f"1. Put {member_column(table) or 'file'}s into groups")
        _groups(experiment, table)
    with box("middle stack scrolls"):
        heading("2. Choose what to compare")
        form = Form(session, CompareSettings, "comparison", options=options, labels=FIRST)
        with box("asked"):
            choice("Table", list(tables), name, change_table)
            form.show(*FIRST)
            action("Compare", compare, "bar_chart", main=True)
        form.show_folded("More settings", *form.list_others(*FIRST, *OWN))
        outcome = fill_later(partial(_read, experiment), partial(_comparison, experiment))
    watch(lambda: experiment.document, outcome.refresh)


def _groups(experiment: Experiment, table: pl.DataFrame) -> None:
    def fill() -> None:
        groups = list_groups(experiment.document, table)
        names = short_names(groups)
        grid.rows = [
            {"file": file, "name": names[file], "treatment": treatments.get(file), **cells}
            for file, cells in groups.items()
        ]
        grid.selected = []
        with sizes.clear():
            counts = Counter(cells.get("label", "") for cells in groups.values())
            for label, number in counts.items() if any(counts) else ():
                ui.label(f"{label or 'No group'}: {number:,}").classes("chip" + " warning" * (not label))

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
    treatments = list_treatments(table)
    known = {"name": member.capitalize()} | ({"treatment": "Treatment"} if treatments else {})
    columns = [grid_column(*pair) for pair in (known | SHEET_COLUMNS).items()]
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
    sizes = box("line wraps sizes")
    hint("Tick some, and name their group. Those of one dish share a replicate; one without is its own.")
    fill()


def _read(experiment: Experiment) -> Outcome | None:
    methods = (folder := experiment.folder / COMPARISON) / "methods.txt"
    if not experiment.was_made(COMPARISON) or not methods.is_file():
        return None
    results = Results(folder, "compare")
    png, svg = ((folder / f"plot.{kind}").read_bytes() for kind in ("png", "svg"))
    names = pl.selectors.by_name("within", "group_a", "group_b", "effect", require_all=False)
    tests = results.read_table("tests").with_columns(names.cast(pl.String))
    return Outcome(
        results,
        tabulate_results(tests, results.record["settings"]["correction"]),
        results.read_table("groups"),
        methods.read_text("utf-8").strip(),
        Picture(png, "Comparison of the groups", svg=svg),
        experiment.list_changes(COMPARISON),
    )


def _comparison(experiment: Experiment, outcome: Outcome | None) -> None:
    def copy(text: str) -> None:
        ui.clipboard.write(text if not outcome or not outcome.changes else f"OUT OF DATE\n{text}")
        ui.notify("Copied.")

    if outcome is None:
        hint(HINT)
        return
    settings, found = outcome.results.record["settings"], outcome.found
    if outcome.changes:
        advice = "Press Compare" if experiment.is_current() else "Update the results, and press Compare"
        message(f"{describe_changes(outcome.changes)} {advice} for new p-values.", "note stale")
    with box("stack" + " outdated" * bool(outcome.changes)):
        with box("line"):
            by = column_label(settings["by"] or "label").lower()
            heading(f"{column_label(settings['value'])} by {by}").classes("grow")
            action(
                "Copy table",
                partial(copy, found.select(escape_formulas(pl.all())).write_csv(separator="\t")),
                "content_copy",
            )
            save_buttons(
                lambda kind: mark_name(experiment, f"comparison.{kind}", COMPARISON), lambda: outcome.plot
            )
        for note in outcome.results.record["notes"]:
            if not note.startswith("The independent unit") or "test=" in note:  # the methods say that
                message(label_settings(note, settings, FIRST), "note")
        figure = ui.element("img").classes("figure")
        figure.props.update(
            src=outcome.plot.uri, alt=outcome.plot.caption, width=outcome.plot.size_px[0] * 2 // 3
        )
        columns = [
            grid_column(name, name, classes="names" * (name in ("Within", "Comparison")))
            for name in found.columns
        ]
        grid = ui.table(
            rows=found.with_row_index("row").to_dicts(),
            columns=columns,
            row_key="row",
            pagination=ROWS_PER_PAGE,
        )
        grid.classes("found").props("dense flat bordered" + " hide-bottom" * (len(found) <= ROWS_PER_PAGE))
        with box("line"):
            heading("Methods").classes("grow")
            action("Copy methods", partial(copy, outcome.methods), "content_copy")
        ui.label(outcome.methods).classes("card methods")
        DataTable(outcome.groups).grid.props("hide-bottom" if len(outcome.groups) <= ROWS_PER_PAGE else "")
