"""How far runs differ that were scored on the same folds."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from zoo.io.tables.reading import read_written
from zoo.pretrained.classifier import cell_codes
from zoo.stats.design.codes import to_codes
from zoo.stats.paired_bootstrap import compare_in_pairs
from zoo.workflows.scoring.base import Metrics, Scorer, scorer_for

SCHEMA: dict[str, Any] = {"run": pl.Int64, "reference": pl.Int64, "score": pl.String} | dict.fromkeys(
    ("difference", "lower", "upper"), pl.Float64
)
FEWEST_GROUPS = 3


def tabulate_differences(folder: Path, runs: Mapping[int, Metrics], notes: list[str]) -> pl.DataFrame:
    """Each run less each earlier one of the same folds. ``runs`` go by their subfolders' numbers."""
    alike = defaultdict(list)
    for number, metrics in runs.items():
        if "kind" in metrics and "intervals" in metrics:
            alike[metrics["split"], type(scorer_for(metrics["kind"], {}))].append(number)
    rows = [
        row
        for (_, scorer), numbers in alike.items()
        if len(numbers) > 1
        for row in _compare_runs(folder, numbers, scorer(), notes)
    ]
    return pl.DataFrame(rows, SCHEMA, orient="row")


def _compare_runs(folder: Path, numbers: list[int], scorer: Scorer, notes: list[str]) -> Iterator[tuple]:
    tables = [read_written(folder / str(number) / "predictions.csv") for number in numbers]
    keys, shared = [name for name in ("sample", "hours") if name in tables[0]], tables[0]
    shared = shared.with_columns(_stratum=scorer.stratum)
    for number, table in zip(numbers, tables, strict=True):
        terms = table.select(*keys, scorer.term.alias(f"_{number}")).drop_nulls()
        shared = shared.join(terms, keys, maintain_order="left")
    if any(len(table) != len(shared) for table in tables):
        notes.append(f"The differences rest on the {len(shared)} predictions that all their runs have made.")
    if shared.is_empty():
        return
    groups = to_codes(shared["group"]) if "group" in shared else np.zeros(len(shared), np.int64)
    if len(np.unique(groups)) < FEWEST_GROUPS:
        notes.append(
            f"With under {FEWEST_GROUPS} groups, the differences hold for these samples' runs alone."
        )
    units = to_codes(shared["sample"]) if (cells := cell_codes(shared)) is None else cells
    values = shared.select(f"_{number}" for number in numbers).to_numpy()
    for pair in compare_in_pairs(values, to_codes(shared["_stratum"]), groups, units, scorer.from_mean):
        yield (
            numbers[pair.model],
            numbers[pair.reference],
            scorer.objective,
            pair.value,
            pair.lower,
            pair.upper,
        )
