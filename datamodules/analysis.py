"""The output folder of ``cytozoo analyze``, as training data."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from zoo.assays.base import Dataset, find_assay
from zoo.datamodules.cell_labels import CellIndex, read_cell_labels
from zoo.errors import UserError
from zoo.io.files import FINDINGS, STATE, PathLike, run_record
from zoo.io.tables.reading import Table, read_table
from zoo.processing.crop_samples import PLACES
from zoo.processing.encoders.base import find_drop_reasons


@dataclass(frozen=True)
class Analysis:
    folder: Path
    dataset: Dataset

    @classmethod
    def at(cls, path: str, modality: str) -> "Analysis | None":
        folder = Path(path).expanduser()
        if (assay := name_analysis(folder)) is None:
            return None
        if (dataset := find_assay(assay).datasets.get(modality)) is None:
            raise UserError(f"{path} is a {assay} analysis, which holds no {modality} for this model.")
        return cls(folder, dataset)

    @property
    def path(self) -> Path:
        return self.folder / f"{self.dataset.table}.csv"

    def table(self, notes: list[str], label: str | None) -> Table:
        table = select_kept_rows(read_table(self.path), notes)
        if label == "label" and table.find(label) is None:
            raise UserError(
                f"{self.folder} has no labels. Analyse files in LABEL/ folders, or add samples=SHEET."
            )
        return table

    def label_rows(self, labels_path: str, label: str, notes: list[str]) -> Table:
        """The kept rows that a table of cells names, with its labels as the column ``label``."""
        table = read_table(self.path)
        text = [table.text(name) for name in ("file", *PLACES) if table.find(name) and name != "hours"]
        numbers = [table.numbers(name) for name in (*self.dataset.keys, "hours") if table.find(name)]
        cells = CellIndex(self.folder, pl.DataFrame([*text, *numbers]), self.dataset.keys)
        labels = read_cell_labels(labels_path, label, cells, notes).alias(table.find(label) or label)
        is_named = labels.is_not_null()
        notes.append(f"{is_named.sum():,} of the {len(table):,} rows of {table.path} have a label.")
        rows = table.cells.with_columns(labels).filter(is_named)
        return select_kept_rows(replace(table, cells=rows, lines=table.lines.filter(is_named)), notes)

    def features(self, table: Table) -> list[str]:
        names = [
            name for wanted in self.dataset.features for name in table.columns if re.fullmatch(wanted, name)
        ]
        return [name for name in dict.fromkeys(names) if table.text(name).count()]


def name_analysis(path: PathLike) -> str | None:
    """The assay, if ``path`` is the output folder of one."""
    record = run_record(folder := Path(path).expanduser())
    if not record and (folder / STATE / FINDINGS).is_dir():  # labels/ and overlays/ would pass for classes
        raise UserError(f"{path} is an analysis that has not ended.", remedy="Run it again, and it resumes.")
    verb, _, assay = record.get("command", "").partition(" ")
    return assay if verb == "analyze" else None


def lack_of_crops(path: PathLike) -> UserError:
    return UserError(
        f"{path} is an analysis without crops, which this model reads.",
        remedy="Repeat the analysis with crops=true, which every assay of images takes.",
    )


def select_kept_rows(table: Table, notes: list[str]) -> Table:
    """Without the rows that an assay's filters dropped."""
    is_kept = find_drop_reasons(table).is_null()
    if is_kept.all():
        return table
    if not is_kept.any():
        raise UserError(f"{table.path} has no row that is kept. Its column reason says why.")
    notes.append(f"{table.path}: the {(~is_kept).sum()} rows that are not kept are left out.")
    return replace(table, cells=table.cells.filter(is_kept), lines=table.lines.filter(is_kept))
