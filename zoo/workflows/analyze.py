"""``cytozoo analyze``: an assay's raw files to tables and a report."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl

from zoo.assays.base import AssaySettings, Batch, Tables, find_assay
from zoo.errors import UserError, listed
from zoo.io.files import PathLike, find_files
from zoo.io.sample_sheet import describe_samples, with_samples
from zoo.settings import Overrides, configure
from zoo.workflows.findings import SavedFindings
from zoo.workflows.resume import Ledger
from zoo.workflows.run import Result, Run


def settings_class(assay: str) -> type[AssaySettings]:
    return find_assay(assay).settings


def analyze(
    assay: str, inputs: PathLike | Iterable[PathLike], output: PathLike | None = None, **settings: Any
) -> Result:
    """Run an assay on files and folders. In the same ``output``, only new or changed inputs are redone."""
    method = find_assay(assay)
    chosen = configure(method.settings, settings)
    given = [Path(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    if not given:
        raise UserError("Give the files or folders to analyse.")
    files = method.gather(find_files(given, method.suffixes), chosen)
    samples = describe_samples(files, chosen.samples, _per_input_names(chosen))
    own_settings = _own_settings(chosen, settings, samples.table)

    with Run(f"analyze {assay}", output, asdict(chosen), overwrite=chosen.overwrite, resumes=True) as run:
        if any(run.folder.samefile(path.expanduser()) for path in given):
            raise UserError(
                f"{run.folder} is an input. Give -o another folder, such as {run.folder / 'out'}."
            )
        ledger = Ledger(run, method, chosen)
        ledger.update(files, own_settings)
        if not (finished := ledger.finished):
            raise UserError(_nothing_usable(run.outcomes))

        usable = samples.table.filter(pl.col("file").is_in(list(finished)))
        tables = {name: with_samples(table, usable) for name, table in _joined(finished).items()}
        batch = Batch(chosen, usable, tables, lambda file: finished[file].previews())
        summary = method.summarize(batch)
        tables = tables | {name: _completed(table, usable) for name, table in summary.tables.items()}
        for name, table in tables.items():
            run.table(name, table)
        sections = import_module(f"zoo.report.{assay}").sections(replace(batch, tables=tables), summary)
        run.notes += [*samples.notes, *_input_notes(finished), *summary.notes]
        ledger.publish()
        return run.finish(method.title, summary.overview, sections, summary.metrics)


def _per_input_names(settings: AssaySettings) -> list[str]:
    return [field.name for field in fields(settings) if field.name not in settings.names("summary")]


def _own_settings(chosen: AssaySettings, overrides: Overrides, samples: pl.DataFrame) -> list[AssaySettings]:
    """Each input's settings: its cells in the sample sheet win over the command's."""
    sheet_folder = Path(chosen.samples or "").expanduser().parent

    @cache
    def with_cells(*cells: tuple[str, str]) -> AssaySettings:
        own = dict(cells)
        settings = configure(type(chosen), {**overrides, **own})
        places = {
            name: (sheet_folder if name in own else Path()) / Path(value).expanduser()
            for name in settings.names("path")
            if (value := getattr(settings, name))
        }
        # What names no file, such as a checkpoint of the catalogue, stays as it is.
        paths: dict[str, Any] = {name: str(path.absolute()) for name, path in places.items() if path.exists()}
        return replace(settings, **paths)

    names = [name for name in _per_input_names(chosen) if name in samples.columns] if chosen.samples else []
    own_settings = []
    for row in samples.iter_rows(named=True):
        try:
            own_settings.append(with_cells(*((name, row[name]) for name in names if row[name] is not None)))
        except UserError as error:
            raise UserError(f"{chosen.samples}, the row of {row['file']}: {error}") from None
    return own_settings


def _joined(finished: Mapping[str, SavedFindings]) -> Tables:
    parts = defaultdict(list)
    for file, saved in finished.items():
        for name, table in saved.tables().items():
            parts[name].append(table.with_columns(file=pl.lit(file)))
    return {name: pl.concat(tables, how="diagonal_relaxed") for name, tables in parts.items()}


def _completed(table: pl.DataFrame, samples: pl.DataFrame) -> pl.DataFrame:
    """A table of the summary, with those of the sample's columns that it has not carried along."""
    if "file" not in table.columns:
        return table
    return with_samples(table, samples.drop(set(samples.columns) & set(table.columns) - {"file"}))


def _input_notes(finished: Mapping[str, SavedFindings]) -> list[str]:
    files_by_note = defaultdict(list)
    for file, saved in finished.items():
        for note in saved.notes:
            files_by_note[note].append(file)
    return [f"{listed(files, most=3)}: {note}" for note, files in files_by_note.items()]


def _nothing_usable(reasons: Mapping[str, str]) -> str:
    lines = [reason if file in reason else f"{file}: {reason}" for file, reason in reasons.items()]
    if len(lines) == 1:
        return lines[0]
    return "\n".join([f"None of the {len(lines)} inputs could be used.", *lines[:5]])
