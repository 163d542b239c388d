"""What a batch is to do, checked before any work: its inputs, the settings of each, gates and exclusions."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from zoo.assays.base import Assay, AssaySettings, find_assay
from zoo.assays.classifying import check_classifier, reads_crops
from zoo.errors import UserError, listed
from zoo.io.files import InputFile, PathLike, Position, find_files, list_paths
from zoo.io.instruments.importing import Import, import_fields
from zoo.io.tables.sample_sheet import SampleTable, describe_samples
from zoo.settings import Overrides, configure
from zoo.workflows.batches.exclusions import Exclusion, read_exclusions
from zoo.workflows.batches.gates import Gate, parse_gates
from zoo.workflows.batches.populations import Definition, parse_populations


@dataclass(frozen=True)
class Plan:
    assay: Assay[Any]
    settings: AssaySettings
    given: list[Path]
    files: list[InputFile]
    own_settings: list[AssaySettings]
    """For each of ``files``."""
    samples: SampleTable
    gates: list[Gate]
    exclusions: list[Exclusion]
    imported: Import
    populations: list[Definition]


Planner = Callable[[str, Iterable[str], Overrides], Plan]


def import_inputs(assay: str, given: tuple[Path, ...], pattern: str | None) -> Import:
    method = find_assay(assay)
    return import_fields(find_files(given, method.suffixes), pattern, method.reads_stacks)


def plan_batch(
    assay: str,
    inputs: PathLike | Iterable[PathLike],
    settings: Overrides,
    importer: Callable[[str, tuple[Path, ...], str | None], Import] = import_inputs,
) -> Plan:
    """Most of its time goes to ``importer``, which a caller that plans often may therefore cache."""
    method = find_assay(assay)
    chosen = configure(method.settings, settings)
    gates, populations = parse_gates(chosen.gates), parse_populations(chosen.populations, chosen.gates)
    classifier = chosen.classifier if method.cells else None
    if reads_crops(classifier):
        chosen = configure(method.settings, settings := {**settings, "crops": True})
    given = [Path(path) for path in list_paths(inputs)]
    if not given:
        raise UserError("Give the files or folders to analyse.")
    imported = importer(assay, tuple(given), method.name_pattern(chosen))
    files = method.gather(imported.files, chosen)
    samples = describe_samples(files, chosen.samples, list(chosen.per_input()))
    own_settings = _own_settings(chosen, settings, samples.table)
    if classifier:
        check_classifier(classifier, assay, method, list(zip(files, own_settings, strict=True)))
    if method.reads_stacks:  # else the planes and time points of one field would each have its position
        samples = replace(samples, table=_add_positions(samples.table, files))
    if path := getattr(chosen, "edits", None):
        files, notes = _attach_edits(files, path)
        samples = replace(samples, notes=[*samples.notes, *notes])
    exclusions = read_exclusions(chosen.exclude, [str(file.path) for file in files])
    return Plan(method, chosen, given, files, own_settings, samples, gates, exclusions, imported, populations)


def _attach_edits(files: list[InputFile], path: str) -> tuple[list[InputFile], list[str]]:
    from zoo.io.annotations.edits import read_edits

    by_file = defaultdict(list)
    for edit in read_edits(path):
        by_file[Path(edit.file).resolve()].append(edit)
    names = {Path(edit.file).name for edits in by_file.values() for edit in edits}  # resolving takes long
    files = [
        replace(file, edits=tuple(by_file.pop(file.path.resolve(), ()))) if file.path.name in names else file
        for file in files
    ]
    return files, [f"{path} also corrects files that are no inputs: {listed(by_file, 3)}."] * bool(by_file)


def _add_positions(samples: pl.DataFrame, files: list[InputFile]) -> pl.DataFrame:
    """``plate``, ``well`` and ``field``, as far as any name has them. A sample sheet's cells win."""
    for name, values in zip(
        Position._fields, zip(*(file.position for file in files), strict=True), strict=True
    ):
        if (named := pl.Series(name, values)).count():
            samples = samples.with_columns(
                pl.coalesce(name, named.cast(pl.String)) if name in samples else named
            )
    return samples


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

    names = [name for name in chosen.per_input() if name in samples.columns] if chosen.samples else []
    own_settings = []
    for row in samples.iter_rows(named=True):
        try:
            own_settings.append(with_cells(*((name, row[name]) for name in names if row[name] is not None)))
        except UserError as error:
            message = f"{chosen.samples}, the row of {row['file']}: {error.message}"
            raise UserError(message, setting=error.setting, remedy=error.remedy) from None
    return own_settings
