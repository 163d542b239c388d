"""Scoring the whole experiment: the labels train a checkpoint, which becomes the batch's classifier."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import polars as pl
import polars.selectors as cs

from zoo.app.commands import save_rows
from zoo.app.document import TrainedModel
from zoo.app.experiment import LABELS
from zoo.app.phenotyping.gallery import colour_class
from zoo.app.phenotyping.sorting import Sorting
from zoo.errors import UserError, listed
from zoo.io.files import natural_order
from zoo.report.page import Picture
from zoo.report.shares import share_bars

FEWEST_TO_JUDGE = 5
TIMES = {"hours": ", {:.4g} h", "time": ", time {}"}


@dataclass(frozen=True)
class Scores:
    model: TrainedModel
    table: pl.DataFrame
    """A row for each well or file and time point, with its ``cells`` and each ``percent_CLASS``."""
    classes: list[str]
    names: list[str]
    """For each row: its group, or else its well or file; and its time point."""
    unfamiliar: float
    """The share of the cells that are ``out_of_range``."""


def start_scoring(sorting: Sorting) -> None:
    """Both commands are jobs, so they go on without the page."""

    def use(model: TrainedModel) -> None:
        with suppress(UserError):  # the banner then offers to run the batch, and says why it cannot
            experiment.set("classifier", str(model.checkpoint), "Score the experiment")
            experiment.restart()

    experiment, stamp = sorting.experiment, sorting.experiment.stamp(LABELS)
    sizes = Counter((labels := sorting.list_sorted()).values())
    if len(sizes) < 2 or min(sizes.values()) < FEWEST_TO_JUDGE:
        few = [f"“{name}”" for name in experiment.document.classes if 0 < sizes[name] < FEWEST_TO_JUDGE]
        raise UserError(
            f"Scoring needs two classes, and {FEWEST_TO_JUDGE} cells in each.",
            remedy=f"Sort more into {listed(few)}." if few else "Sort some first.",
        )
    if experiment.is_running:
        raise UserError("The batch is running. Score the experiment once it has finished.")
    rows = sorting.cells.index[sorted(labels)].select(pl.col("crop", "crop_fingerprint").cast(pl.String))
    rows = rows.with_columns(pl.Series("class", [labels[row] for row in sorted(labels)]))
    settings = {
        "experiment": "few_shot",
        "data.path": str(experiment.folder),
        "data.label_table": save_rows(experiment.folder, "labels", rows.to_dicts()),
    }
    model, _ = experiment.train("Phenotypes", "train", settings, use)
    experiment.remember(model.result, stamp)


def read_scores(sorting: Sorting) -> Scores | None:
    """Of the last run, if its classifier was taught here."""
    experiment, cells = sorting.experiment, sorting.cells
    checkpoint = experiment.name_as_now([experiment.results().record["settings"].get("classifier") or ""])[0]
    if (model := experiment.find_taught_model(checkpoint)) is None or "prediction" not in cells.index:
        return None
    index, shares = cells.index, experiment.table("shares")
    times = [name for name in TIMES if name in index and index[name].n_unique() > 1][:1]
    keys = [*cells.unit_columns, *times, *cells.group_columns]
    if "view" in cells.store.keys:  # a cell's views have voted
        index = index.unique("file").select(pl.col("file", *set(keys) - {"file"}))
        counts = shares.select("file", prediction="class", cells="predicted")
        files = pl.Series(experiment.name_as_now(index["file"].to_list()))
        counts = index.with_columns(file=files).join(counts, "file")
    else:
        counts = index.group_by(*keys, "prediction").agg(cells=pl.len())
    found = shares["class"].cast(pl.String).unique(maintain_order=True).to_list()
    classes = sorted(found, key=lambda name: [*experiment.document.classes, name].index(name))
    table = _tabulate(counts, keys, classes)
    if cells.unit == "file":
        table = table.with_columns(file=pl.Series(experiment.name_as_now(table["file"].to_list())))
    names = pl.Series(cells.name_units(table))
    order = sorted(range(len(table)), key=lambda row: natural_order(names[row]))
    table = (
        table[order].with_row_index("_order").sort(*cells.group_columns, *times, "_order", nulls_last=True)
    )
    table = table.drop("_order")
    shown = cells.name_groups(table) if cells.group_columns else cells.name_units(table)
    for time in times:
        shown = [
            name + ("" if at is None else TIMES[time].format(at))
            for name, at in zip(shown, table[time], strict=True)
        ]
    unfamiliar = int(cells.index["out_of_range"].sum()) / len(cells.index)
    return Scores(model, table, classes, shown, unfamiliar)


def draw_scores(sorting: Sorting) -> tuple[Scores, Picture] | None:
    """With their figure. Only a run, or a change to the classes or the models, makes them anew."""
    document = sorting.experiment.document
    return _draw_scores(sorting, document.digest("classes"), document.digest("models"))


@lru_cache(maxsize=1)
def _draw_scores(sorting: Sorting, *digests: str) -> tuple[Scores, Picture] | None:
    if (scores := read_scores(sorting)) is None:
        return None
    classes = list(dict.fromkeys([*sorting.experiment.document.classes, *scores.classes]))
    shares = {name: scores.table[f"percent_{name}"].to_numpy() for name in scores.classes}
    colours = [colour_class(classes, name) for name in shares]
    return scores, share_bars(shares, colours, scores.names, sorting.cells.unit)


def _tabulate(counts: pl.DataFrame, keys: list[str], classes: list[str]) -> pl.DataFrame:
    """A cell without a class is counted apart, and is in no share."""
    number, given = pl.col("cells"), pl.col("prediction").cast(pl.String)
    total = number.filter(given.is_not_null()).sum()
    percents = {f"percent_{name}": 100 * number.filter(given == name).sum() / total for name in classes}
    table = counts.group_by(keys).agg(cells=total, **percents, unclassified=number.sum() - total)
    table = table.with_columns(cs.float().fill_nan(None))
    return table if table["unclassified"].sum() else table.drop("unclassified")
