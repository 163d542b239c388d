"""The comparison that a document asks for, of the batch's tables."""

from collections import defaultdict

import polars as pl

from zoo.app.commands import save_rows
from zoo.app.document import Document
from zoo.app.experiment import RESULTS, Experiment
from zoo.app.jobs import command_words
from zoo.app.plot_axes import choose_columns
from zoo.assays.base import Tables, find_assay
from zoo.assays.viewing import find_viewer
from zoo.errors import UserError, listed
from zoo.plates.treatments import POSITION_KEYS, Treatment, typeset_doses
from zoo.processing.scales import LINEAR
from zoo.workflows.running.results import number_columns

COMPARISON = "comparison"
"""The result's name, and its folder's."""
GROUP_COLUMNS = ("label", "replicate")


def member_column(table: pl.DataFrame) -> str | None:
    """What a table's rows are put into groups by."""
    return next((name for name in (*POSITION_KEYS, "file") if name in table and table[name].count()), None)


def choose_comparison(document: Document, tables: Tables) -> tuple[str, dict[str, str]]:
    """The table and the settings: the user's, or the assay's until the user has chosen."""
    if document.compared in tables:
        return document.compared, document.comparison
    viewer = find_viewer(document.assay)
    usual, defaults = viewer.compared
    value = document.comparison.get("value")
    names = [name for name, table in tables.items() if number_columns(table)]
    if not (names := [name for name in names if value in tables[name].columns] or names):
        raise UserError("No table of these results has numbers to compare.")
    name = min(names, key=lambda name: (name != usual, "file" not in tables[name], len(tables[name])))
    filled = [column.name for column in tables[name] if column.count() and name == usual]
    if {"treatment", "dose"} <= set(filled) and _has_dose_series(tables[name]):
        filled.remove("treatment")  # to pool its doses is for the user to choose
    settings = {key: column for key, column in defaults.items() if column in filled} | document.comparison
    if "value" not in settings and (plotted := viewer.plotted[2]) in filled:
        settings["value"] = plotted
    if "value" not in settings:
        axes = find_assay(document.assay).describe_axes(tables)
        colours = [column for column, axis in axes.items() if axis.scale != LINEAR]
        settings["value"] = choose_columns(tables[name], colours, axes)[0]
    return name, settings


def _has_dose_series(table: pl.DataFrame) -> bool:
    return table.select("treatment", "dose").drop_nulls().unique()["treatment"].is_duplicated().any()


def list_groups(document: Document, table: pl.DataFrame) -> dict[str, dict[str, str]]:
    """Each file's or well's label and replicate: what the user gave, over what its folder or sheet did."""
    if (member := member_column(table)) is None:
        return {}
    rows = table.select(pl.selectors.by_name(*GROUP_COLUMNS, require_all=False), file=member)
    rows = rows.unique("file", keep="first", maintain_order=True).drop_nulls("file").cast(pl.String)
    if "label" in rows and rows["label"].n_unique() == 1 and list_treatments(table):
        rows = rows.drop("label")  # the name of the plate's folder is no group
    known = {row.pop("file"): row for row in rows.fill_null("").to_dicts()}
    return {name: cells | document.groups.get(name, {}) for name, cells in known.items()}


def list_treatments(table: pl.DataFrame) -> dict[str, str]:
    """Of each file or well that has one."""
    if (member := member_column(table)) is None or "treatment" not in table:
        return {}
    fields = (pl.col(name) if name in table else pl.lit(None).alias(name) for name in Treatment._fields)
    rows = table.select(member, *fields).unique(maintain_order=True).drop_nulls([member, "treatment"])
    found = defaultdict(list)  # several plates have the same wells
    for name, *kind in rows.cast({member: pl.String, "treatment": pl.String, "dose": pl.Float64}).rows():
        found[name].append(typeset_doses(Treatment(*kind).text))
    return {name: listed(texts) for name, texts in found.items()}


def compare_words(experiment: Experiment) -> list[str]:
    source, settings = _prepare_comparison(experiment)
    return command_words("compare", [source], settings, experiment.folder / COMPARISON)


def run_comparison(experiment: Experiment) -> None:
    from zoo.workflows.compare import compare

    name, settings = choose_comparison(experiment.document, experiment.tables())
    experiment.edit("Choose a comparison", compared=name, comparison=settings)
    stamp = experiment.stamp(RESULTS, "groups", "compared", "comparison")
    source, settings = _prepare_comparison(experiment)
    compare(source, experiment.folder / COMPARISON, **settings)
    experiment.remember(COMPARISON, stamp)


def _prepare_comparison(experiment: Experiment) -> tuple[str, dict[str, str]]:
    """The command's table and settings. It saves the sheet of groups that they name."""
    document, tables = experiment.document, experiment.tables()
    name, settings = choose_comparison(document, tables)
    settings, groups = settings | {"overwrite": "true"}, list_groups(document, tables[name])
    replicates = {bool(cells.get("replicate")) for cells in groups.values()}
    if groups.keys() & document.groups.keys() or len(replicates) > 1:
        # One that shares a replicate with no other is its own.
        needs_replicate = True in replicates or "replicate" in tables[name]
        rows = [
            {"file": member, "label": cells.get("label", "")}
            | ({"replicate": cells.get("replicate") or member} if needs_replicate else {})
            for member, cells in zip(experiment.name_as_run(list(groups)), groups.values(), strict=True)
        ]
        settings["samples"] = save_rows(experiment.folder, "groups", rows)
        settings["file"] = str(member_column(tables[name]))
    return str(experiment.folder / f"{name}.csv"), settings
