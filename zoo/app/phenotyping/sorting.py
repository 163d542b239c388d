"""The document's classes and labels, and the cells of the last run that they belong to."""

from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import polars as pl

from zoo.app.document import Label
from zoo.app.experiment import Experiment
from zoo.app.phenotyping.anchors import find_anchored, make_anchor
from zoo.app.phenotyping.cells import Cells
from zoo.assays.base import find_assay
from zoo.errors import UserError
from zoo.io.crop_store import CropStore
from zoo.io.tables.reading import one_spelling
from zoo.report.wording import format_count
from zoo.workflows.running.results import Results

if TYPE_CHECKING:
    from zoo.app.phenotyping.learning import Learner
    from zoo.app.phenotyping.tiles import Painter

LONGEST_NAME = 60


class Sorting:
    def __init__(self, experiment: Experiment, cells: Cells) -> None:
        self.experiment, self.cells = experiment, cells
        self._rows: dict[tuple[object, ...], int | None] = {}
        self._by_file: dict[str, pl.DataFrame] = {}

    @cached_property
    def learner(self) -> "Learner":
        from zoo.app.phenotyping.learning import Learner

        return Learner(self.cells)

    @cached_property
    def painter(self) -> "Painter":
        from zoo.app.phenotyping.tiles import Painter

        return Painter(self.cells)

    def list_sorted(self) -> dict[int, str]:
        """The class of each row that has one."""
        document = self.experiment.document
        rows = ((self._find_row(label), label.name) for label in document.labels)
        return {row: name for row, name in rows if row is not None and name in document.classes}

    def list_unmatched(self) -> list[Label]:
        return [label for label in self.experiment.document.labels if self._find_row(label) is None]

    def sort(self, rows: list[int], name: str | None) -> None:
        """Put cells into a class, or with None take them out of theirs."""
        experiment, chosen = self.experiment, set(rows)
        labels = [label for label in experiment.document.labels if self._find_row(label) not in chosen]
        if name is not None:
            files = experiment.name_as_now(self.cells.index["file"][rows].to_list())
            for row, file in zip(rows, files, strict=True):
                labels.append(label := Label(file, make_anchor(self.cells, row), name))
                self._rows[_identify(label)] = row
        step = f"{'Unsort' if name is None else 'Sort'} {format_count(len(rows), 'cell')}"
        experiment.edit(step, labels=sorted(labels, key=_identify))  # so that the same labels are equal

    def forget_unmatched(self) -> None:
        matched = [label for label in self.experiment.document.labels if self._find_row(label) is not None]
        self.experiment.edit("Forget labels", labels=matched)

    def look_up(self, row: int) -> dict[str, Any]:
        """The cell's row of the results, with its measurements."""
        experiment, cell = self.experiment, self.cells.index.row(row, named=True)
        kind, names = find_assay(experiment.document.assay).cells, experiment.results().table_names
        assert kind is not None
        table = experiment.table(next(name for name in kind.tables if name in names))
        keys = {key: cell[key] for key in self.cells.store.keys}
        return table.filter(file=experiment.name_as_now([cell["file"]])[0], **keys).row(0, named=True)

    def _find_row(self, label: Label) -> int | None:
        if (identity := _identify(label)) not in self._rows:
            self._rows[identity] = find_anchored(self.cells, self._list_cells(label.file), label.key)
        return self._rows[identity]

    def _list_cells(self, file: str) -> pl.DataFrame:
        if file not in self._by_file:
            rows = self._rows_by_file.get(self.experiment.name_as_run([file])[0], pl.Series(dtype=pl.UInt32))
            self._by_file[file] = self.cells.index.select(pl.selectors.numeric())[rows].with_columns(row=rows)
        return self._by_file[file]

    @cached_property
    def _rows_by_file(self) -> dict[str, pl.Series]:
        files = self.cells.index.select("file").with_row_index().group_by("file").agg("index")
        return dict(zip(files["file"], files["index"], strict=True))


def open_sorting(experiment: Experiment) -> Sorting | None:
    """None if no run has left a picture of a kept cell. It is the same one until the next run."""
    return _open_run(experiment, experiment.results()) if experiment.has_results else None


def prepare_sorting(experiment: Experiment) -> Sorting | None:
    """With all that is slow done, so that the page need not wait for it."""
    if sorting := open_sorting(experiment):
        _ = sorting.list_sorted(), sorting.painter, sorting.cells.units, sorting.cells.groups
    return sorting


@lru_cache(maxsize=1)
def _open_run(experiment: Experiment, results: Results) -> Sorting | None:
    store = CropStore.at(experiment.folder)
    return Sorting(experiment, Cells(store)) if store and store.index["kept"].any() else None


def add_class(experiment: Experiment, name: str) -> None:
    classes = experiment.document.classes
    experiment.edit("Add a class", classes=[*classes, _check_name(name, classes)])


def rename_class(experiment: Experiment, old: str, new: str) -> None:
    document = experiment.document
    new = _check_name(new, [name for name in document.classes if name != old])
    experiment.edit(
        "Rename a class",
        classes=[new if name == old else name for name in document.classes],
        labels=[replace(label, name=new) if label.name == old else label for label in document.labels],
    )


def remove_class(experiment: Experiment, name: str) -> None:
    document = experiment.document
    experiment.edit(
        "Remove a class",
        classes=[other for other in document.classes if other != name],
        labels=[label for label in document.labels if label.name != name],
    )


def _check_name(typed: str, others: list[str]) -> str:
    """A table of labels takes “Round” and “round” for one class, so they are one here too."""
    name = " ".join(typed.split())
    if not 0 < len(name) <= LONGEST_NAME:
        raise UserError(f"Give the class a name of up to {LONGEST_NAME} characters.")
    if one_spelling(pl.Series([*others, name])).is_duplicated()[-1]:
        raise UserError(f"There is a class “{name}” already. Choose another name.")
    return name


def _identify(label: Label) -> tuple[str, tuple[tuple[str, str], ...]]:
    return label.file, tuple(sorted(label.key.items()))
