"""One input at a time, as a batch with the same settings would see it, and with the user's corrections."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

import polars as pl

from zoo.assays.base import Tables
from zoo.assays.viewing import Chart, Field, Preview, Row, Spot, find_viewer
from zoo.errors import UserError
from zoo.plates.treatments import DESIGN
from zoo.settings import Overrides
from zoo.workflows.batches.corrections import Edit, apply_edits
from zoo.workflows.batches.planning import Planner, plan_batch


class Previews:
    def __init__(
        self, assay: str, inputs: Iterable[str], settings: Overrides, planner: Planner = plan_batch
    ) -> None:
        self.plan = planner(assay, inputs, settings)
        self.files = {str(file.path): file for file in self.plan.files}
        self._settings = dict(zip(self.files, self.plan.own_settings, strict=True))
        self._viewer = find_viewer(assay)
        self._opened: dict[tuple[str, str], Preview] = {}
        self.counts_edits = hasattr(self.plan.settings, "edits")
        """Whether corrections change this assay's tables."""

    def of(self, file: str, edits: Sequence[Edit] = ()) -> Preview:
        """With those of ``edits`` that are this file's, after any that the settings name."""
        if file not in self.files:
            raise UserError(f"{file} is not among the chosen files. Add it under Files.")
        own = [edit for edit in edits if edit.file == file and self.counts_edits]
        if (key := (file, repr(own))) not in self._opened:
            source = replace(self.files[file], edits=(*self.files[file].edits, *own))
            preview = self._viewer.open(source, self._settings[file])
            preview = replace(preview, view=lru_cache(maxsize=2)(preview.view))
            self._opened = dict([*self._opened.items()][-1:]) | {key: preview}
        return self._opened[key]

    def view(self, file: str, index: int, edits: Sequence[Edit] = ()) -> Field | Chart:
        view = self.of(file, edits).view(index)
        if isinstance(view, Field) and not self.counts_edits:
            view = apply_edits(view, self.group_edits(edits).get((file, index), ()))
        return view

    def apply_gates(self, view: Field | Chart) -> Field | Chart:
        gated = view.objects
        for gate in (own.resolve(view.axes) for own in self.plan.gates):
            gated = gate.apply(gated) if gate.fits(view.table, gated) else gated
        return replace(view, objects=gated)

    def counted_edits(self, edits: Sequence[Edit]) -> list[Edit]:
        """Those to give the batch as ``edits=``."""
        return [edit for edit in edits if edit.file in self.files and self.counts_edits]

    def group_edits(self, edits: Sequence[Edit]) -> dict[tuple[str, int], list[Edit]]:
        """Those of the chosen files, by file and view."""
        groups = defaultdict(list)
        for edit in edits:
            if edit.file in self.files:
                groups[edit.file, edit.view].append(edit)
        return groups

    def locate_row(self, row: Row, tables: Tables) -> tuple[str, Spot]:
        """The file that a row of the results comes from, and its place there."""
        row = row if row.get("file") else _with_file(row, tables)
        return row["file"], self.of(row["file"]).find(row, tables)


def _with_file(row: Row, tables: Tables) -> Row:
    """A row such as a dose's effect names no file, but another table's rows of that dose do."""
    known = {name: value for name, value in row.items() if name not in ("reason", "flags", "file")}
    candidates = [table for table in tables.values() if "file" in table]
    for table in sorted(candidates, key=lambda table: -len(known.keys() & table.columns)):
        words = {name: text for name, text in known.items() if isinstance(text, str) and name in table}
        rows = table.drop_nulls("file").filter(pl.col(name).cast(pl.String) == words[name] for name in words)
        if not words or rows.is_empty():
            continue
        # A number of the same name may be a sum, which no one row has. Those of the design never are.
        for name in sorted(
            (known.keys() - words.keys()) & set(table.columns), key=lambda name: (name not in DESIGN, name)
        ):
            if known[name] is None or (table.schema[name].is_numeric() and not isinstance(known[name], bool)):
                rows = same if len(same := rows.filter(pl.col(name).eq_missing(known[name]))) else rows
        return {**rows.row(-1, named=True), **row, "file": rows["file"][-1]}
    raise UserError("This row sums up several inputs, so it has no picture.")
