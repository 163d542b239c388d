"""``cytozoo analyze``: an assay's raw files to tables and a report."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl

from zoo.assays.base import AssaySettings, Batch, Summary, Tables, find_assay, find_sections
from zoo.errors import Failure, UserError, listed
from zoo.io.files import PathLike, are_simulated
from zoo.io.tables.sample_sheet import with_samples
from zoo.workflows.batches.exclusions import apply_exclusions, whole_files
from zoo.workflows.batches.findings import SavedFindings
from zoo.workflows.batches.gates import summarize_gated
from zoo.workflows.batches.planning import plan_batch
from zoo.workflows.batches.resume import ResultCache
from zoo.workflows.running.run import Result, Run


def settings_class(assay: str) -> type[AssaySettings]:
    return find_assay(assay).settings


def analyze(
    assay: str, inputs: PathLike | Iterable[PathLike], output: PathLike | None = None, **settings: Any
) -> Result:
    """Run an assay on files and folders. In the same ``output``, only new or changed inputs are redone."""
    plan = plan_batch(assay, inputs, settings)
    method, chosen, samples = plan.assay, plan.settings, plan.samples
    excluded = whole_files(plan.exclusions)
    wanted = [
        pair for pair in zip(plan.files, plan.own_settings, strict=True) if str(pair[0].path) not in excluded
    ]
    if not wanted:
        raise UserError(f"{chosen.exclude} excludes every input.")

    with Run(f"analyze {assay}", output, asdict(chosen), overwrite=chosen.overwrite, resumes=True) as run:
        if any(run.folder.samefile(path.expanduser()) for path in plan.given):
            raise UserError(
                f"{run.folder} is an input.",
                setting="output",
                remedy=f"Give -o another folder, such as {run.folder / 'out'}.",
            )
        cache = ResultCache(run, method, chosen)
        cache.update(*zip(*wanted, strict=True))
        if not (finished := cache.finished):
            raise _nothing_usable({name: run.failures[name] for name in run.outcomes})

        usable = samples.table.filter(pl.col("file").is_in(list(finished)))
        tables = {name: with_samples(table, usable) for name, table in _joined(finished).items()}
        batch = Batch(chosen, usable, tables, lambda file: finished[file].previews())

        def summarize(tables: Tables) -> Summary:
            return method.summarize(replace(batch, tables=tables))

        tables, exclusion_notes = apply_exclusions(tables, plan.exclusions, summarize)
        tables, summary = summarize_gated(tables, plan.gates, summarize)
        tables = tables | {name: _completed(table, usable) for name, table in summary.tables.items()}
        for name, table in tables.items():
            run.table(name, table)
        sections = find_sections(assay)(replace(batch, tables=tables), summary)
        run.notes += [*samples.notes, *_input_notes(finished), *exclusion_notes, *summary.notes]
        if are_simulated(finished):
            run.is_simulated = True
            run.notes.append("The inputs are simulated, and so are these results.")
        cache.prepare(excluded)
        return run.finish(method.title, summary.overview, sections, summary.metrics, cache.publish)


def _joined(finished: Mapping[str, SavedFindings]) -> Tables:
    def stacked(by_file: Tables) -> pl.DataFrame:
        rows = np.repeat(np.arange(len(by_file)), [table.height for table in by_file.values()])
        table = pl.concat(by_file.values(), how="diagonal_relaxed")
        return table.with_columns(file=pl.Series(list(by_file)).gather(rows))

    parts: dict[str, Tables] = defaultdict(dict)
    for file, saved in finished.items():
        for name, table in saved.tables().items():
            parts[name][file] = table
    return {name: stacked(by_file) for name, by_file in parts.items()}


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


def _nothing_usable(failures: Mapping[str, Failure]) -> UserError:
    shown = [failure.of_input(file) for file, failure in failures.items()][:5]
    if len(shown) == 1:
        return shown[0].to_error()
    lines = [f"None of the {len(failures)} inputs could be used.", *(failure.reason for failure in shown)]
    settings = dict.fromkeys(name for failure in shown for name in failure.settings)
    return UserError("\n".join(lines), setting=tuple(settings))
