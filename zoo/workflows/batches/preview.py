"""One input at a time, as a batch with the same settings would see it, and with the user's corrections."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from zoo.assays.base import Tables
from zoo.assays.viewing import Chart, Field, Preview, Row, find_viewer
from zoo.errors import UserError
from zoo.io.files import STATE, atomic_write
from zoo.settings import Overrides
from zoo.workflows.batches.corrections import Edit, apply_edits
from zoo.workflows.batches.planning import plan_batch


class Previews:
    def __init__(self, assay: str, inputs: Iterable[str], settings: Overrides) -> None:
        self.plan = plan_batch(assay, inputs, settings)
        self.files = {str(file.path): file for file in self.plan.files}
        self._settings = dict(zip(self.files, self.plan.own_settings, strict=True))
        self._viewer = find_viewer(assay)
        self.of = lru_cache(maxsize=2)(self._open)

    def fingerprint(self) -> str:
        """Changes with any setting that bears on an input's outlines."""
        return repr([list(own.per_input().items()) for own in self.plan.own_settings])

    def view(self, file: str, index: int, edits: Sequence[Edit] = ()) -> Field | Chart:
        view = self.of(file).view(index)
        if isinstance(view, Field):
            view = apply_edits(view, (edit for edit in edits if (edit.file, edit.view) == (file, index)))
        return view

    def apply_gates(self, view: Field | Chart) -> Field | Chart:
        """What the user drew has no measures yet, so the gates have to wait for the batch."""
        gated = view.objects
        for gate in self.plan.gates:
            gated = gate.apply(gated) if gate.fits(view.table, gated) else gated
        if "drawn" in gated:
            gated = gated.with_columns(
                pl.col("kept") | pl.col("drawn"), pl.when(~pl.col("drawn")).then("reason")
            )
        return replace(view, objects=gated)

    def of_row(self, row: Row, tables: Tables) -> tuple[Field | Chart, int | None]:
        """The view that a row of the results comes from, and the ``id`` of its object there."""
        row = row if row.get("file") else _with_file(row, tables)
        spot = self.of(row["file"]).find(row, tables)
        return self.apply_gates(self.view(row["file"], spot.view)), spot.id

    def write_corrected(self, edits: Sequence[Edit], folder: Path) -> bool:
        """Fill a folder for ``corrected=``. Returns whether the assay could use any of the edits."""
        for file, views in self._group_edits(edits).items():
            if write := self.of(file).write_corrected:
                _mark_as_ours(folder)
                write({index: _kept_labels(self._field(file, index, edits)) for index in views}, folder)
        return folder.exists()

    def write_training(self, edits: Sequence[Edit], folder: Path) -> set[Path]:
        """Save each corrected plane to images/ and masks/. Returns their paths below those."""
        import tifffile

        from zoo.io.images import write_labels

        saved = set()
        for file, views in self._group_edits(edits).items():
            for index, planes in views.items():
                field = self._field(file, index, edits)
                _mark_as_ours(folder)
                for plane in planes & set(range(len(field.labels))):
                    # A folder for each input keeps its planes on one side of every split.
                    name = Path(
                        "of_" + self.files[file].stem.replace("/", "__"),
                        f"{self.of(file).step}{index + 1}_z{plane + 1}.tif",
                    )
                    with atomic_write(folder / "images" / name) as temporary:
                        tifffile.imwrite(temporary, field.images[plane])
                    write_labels(folder / "masks" / name, field.labels[plane])
                    saved.add(name)
        return saved

    def find_segmenter(self, edits: Sequence[Edit]) -> str | None:
        """What outlined the first corrected image."""
        fields = (
            self._field(file, index, edits)
            for file, views in self._group_edits(edits).items()
            for index in views
        )
        return next((field.segmenter for field in fields), None) or getattr(
            self.plan.settings, "segmenter", None
        )

    def _open(self, file: str) -> Preview:
        if file not in self.files:
            raise UserError(f"{file} is not among the chosen files. Add it under Files.")
        preview = self._viewer.open(self.files[file], self._settings[file])
        return replace(preview, view=lru_cache(maxsize=2)(preview.view))

    def _field(self, file: str, index: int, edits: Sequence[Edit]) -> Field:
        if index >= self.of(file).length or not isinstance(view := self.view(file, index, edits), Field):
            raise UserError(
                f"{file} was corrected under other settings. Restore them, or undo the corrections."
            )
        return view

    def _group_edits(self, edits: Sequence[Edit]) -> dict[str, dict[int, set[int]]]:
        planes: dict[str, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
        for edit in edits:
            if edit.file in self.files:
                planes[edit.file][edit.view].add(edit.plane)
        return planes


def _kept_labels(field: Field) -> np.ndarray:
    return np.where(np.isin(field.labels, field.objects.filter("kept")["id"]), field.labels, 0)


def _mark_as_ours(folder: Path) -> None:
    """So that its images are never taken for inputs, should it lie among them."""
    (folder / STATE).mkdir(parents=True, exist_ok=True)


def _with_file(row: Row, tables: Tables) -> Row:
    """A row such as a well's forecast names no file, but another table's rows of that well do."""
    for table in tables.values():
        shared = {name: value for name, value in row.items() if isinstance(value, str) and name in table}
        shared.pop("reason", None)
        if shared and "file" in table and len(rows := table.drop_nulls("file").filter(**shared)):
            return {**rows.row(-1, named=True), **row, "file": rows["file"][-1]}
    raise UserError("This row sums up several inputs, so it has no picture.")
