"""``populations.NAME=RULE``: a gate's rule as a true or false column, and as a percentage in summaries."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

import polars as pl

from zoo.assays.base import Batch, S, Summary, Tables, TableSchema
from zoo.errors import UserError, listed
from zoo.plates.controls import find_untreated_rows, is_marked
from zoo.plates.treatments import GROUP
from zoo.processing.populations import Population
from zoo.processing.scales import Axis
from zoo.workflows.batches.gates import Gate, find_table, split_rule
from zoo.workflows.batches.shapes import AXIS, OnOneAxis, as_numbers, format_axis, parse_axis, parse_shape

SETTING = "populations"
PERCENTILE = 99.0
_CONTROLS = r"controls(?:\( ?(\d{1,2}(?:\.\d+)?) ?\))?"
_BEYOND_CONTROLS = re.compile(rf"{AXIS} in (?:{_CONTROLS} ?\.\.|(\.\.) ?{_CONTROLS})")
_TIMES = ("time", "hours")


@dataclass(frozen=True)
class ControlRange(OnOneAxis):
    """Beyond a percentile of the negative controls. Its table needs ``_is_control`` and ``_group``."""

    percentile: float
    is_above: bool

    @property
    def controls(self) -> pl.Expr:
        return as_numbers(self.column).filter("_is_control")

    @property
    def threshold(self) -> pl.Expr:
        return self.controls.quantile(self.percentile / 100, "linear")

    def holds(self) -> pl.Expr:
        """The threshold itself is outside: most controls may lie on it, as with a count of 0."""
        values, threshold = as_numbers(self.column), self.threshold.over("_group")
        return values > threshold if self.is_above else values < threshold

    def __str__(self) -> str:
        axis, limit = format_axis(self.column, self.scale), f"controls({self.percentile:g})"
        return f"{axis} in {limit}.." if self.is_above else f"{axis} in ..{limit}"


@dataclass(frozen=True)
class Definition:
    gate: Gate

    @property
    def parent(self) -> str | None:
        return self.gate.parent

    @property
    def control_ranges(self) -> list[ControlRange]:
        return [shape for shape in self.gate.shapes if isinstance(shape, ControlRange)]

    def holds(self) -> pl.Expr:
        """Missing where any value or threshold is, even if the others rule the row out."""
        needed = [*map(as_numbers, self.gate.columns)]
        needed += [shape.threshold.over("_group") for shape in self.control_ranges]
        inside = pl.all_horizontal(shape.holds() for shape in self.gate.shapes).fill_null(False)
        verdict = pl.when(*(value.is_not_null() for value in needed)).then(inside)
        return pl.when(self.parent).then(verdict).otherwise(self.parent) if self.parent else verdict


def parse_populations(rules: Mapping[str, str], gates: Collection[str] = ()) -> list[Definition]:
    """Each parent comes before its children. A rule may begin with a gate, as all of those apply anyway."""
    found = {name: _parse_definition(name, rule, rules, gates) for name, rule in rules.items()}
    parents = {name: [own.parent] if own.parent else [] for name, own in found.items()}
    try:
        return [found[name] for name in TopologicalSorter(parents).static_order()]
    except CycleError as error:
        raise UserError(f"populations.{error.args[1][0]} is a part of itself.", setting=SETTING) from None


def add_populations(
    batch: Batch[S],
    summary: Summary,
    definitions: Sequence[Definition],
    schemas: Mapping[str, TableSchema[S]],
) -> tuple[Batch[S], Summary]:
    """Adds their columns and percentages, and the tables ``populations`` and ``thresholds``."""
    tables, overview, notes = dict(batch.tables), summary.overview, list(summary.notes)
    populations: dict[str, Population] = {}
    more: dict[str, list[pl.DataFrame]] = {"populations": [], "thresholds": []}
    totals = {name: own.keys for name, own in schemas.items() if own.keys and name in tables}
    totals = {name: keys for name, keys in totals.items() if "kept" not in tables[name]}
    for definition in definitions:
        definition = Definition(gate := definition.gate.resolve(batch.axes))
        if definition.parent:
            gate = replace(gate, table=populations[definition.parent].table)
        name = find_table(gate, tables, batch.axes)
        tables[name], thresholds = classify_rows(tables[name], definition)
        populations[gate.name] = population = _describe_population(definition, name, thresholds, batch.axes)
        tables |= {
            total: _add_percent(tables[total], keys, population, tables) for total, keys in totals.items()
        }
        keys = next((keys for keys in totals.values() if keys[-1] in overview), ["file"])
        if keys[-1] in overview:
            overview = _add_percent(overview, [key for key in keys if key in overview], population, tables)
        more["populations"].append(population.count_members(batch.samples.select("file"), tables[name]))
        more["thresholds"] += thresholds
        notes += _describe_gaps(tables[name], population) + list(map(_describe_threshold, thresholds))
    tables |= {name: pl.concat(parts, how="diagonal_relaxed") for name, parts in more.items() if parts}
    batch = replace(batch, tables=tables, populations=list(populations.values()))
    return batch, replace(summary, overview=overview, notes=notes)


def _parse_definition(
    name: str, rule: str, populations: Collection[str], gates: Collection[str]
) -> Definition:
    table, parent, parts = split_rule(rule, [*populations, *gates])
    try:
        if not re.fullmatch(r"\w+", name):
            raise ValueError("name it with letters, digits and _ alone")
        shapes = tuple(_parse_control_range(part) or parse_shape(part) for part in parts)
    except ValueError as error:
        raise UserError(f"populations.{name}={rule}: {error}.") from None
    return Definition(Gate(name, table, shapes, SETTING, parent if parent in populations else None))


def _parse_control_range(text: str) -> ControlRange | None:
    if not (match := _BEYOND_CONTROLS.fullmatch(text)):
        return None
    column, scale = parse_axis(match[1], match[2])
    above, is_below, below = match.groups()[2:]
    usual = 100 - PERCENTILE if is_below else PERCENTILE
    return ControlRange(column, float(above or below or usual), not is_below, scale=scale)


def classify_rows(table: pl.DataFrame, definition: Definition) -> tuple[pl.DataFrame, list[pl.DataFrame]]:
    """The table with the population's column, and a table for each threshold that the controls give."""
    name = definition.gate.name
    if name in table:
        raise UserError(f"populations.{name}: the results have a column {name}. Choose another name.")
    if not definition.control_ranges:
        return table.with_columns(definition.holds().alias(name)), []
    is_untreated = find_untreated_rows(table)
    if table.height and not is_untreated.any():
        raise UserError(
            f"populations.{name} takes its threshold from the negative controls, but there are none.",
            setting=("plate_map", "controls"),
            remedy="Name them in a plate map, or with a label such as control; or give a number.",
        )
    alike = [key for key in (*(GROUP if is_marked(table) else ()), *_TIMES) if key in table]
    marked = table.with_columns(
        _is_control=pl.col("kept") & is_untreated & pl.col(definition.parent or "kept"),
        _group=pl.struct(alike) if alike else pl.lit(0),
    )
    thresholds = [
        marked.group_by("_group", *alike, maintain_order=True)
        .agg(
            population=pl.lit(name),
            column=pl.lit(shape.column),
            percentile=pl.lit(shape.percentile),
            threshold=shape.threshold,
            control_cells=shape.controls.count(),
        )
        .drop("_group")
        for shape in definition.control_ranges
    ]
    return table.with_columns(marked.select(definition.holds().alias(name))), thresholds


def _describe_population(
    definition: Definition, table: str, found: Sequence[pl.DataFrame], axes: Mapping[str, Axis]
) -> Population:
    population = definition.gate.describe(table, axes)
    thresholds = dict(population.thresholds)
    for shape, own in zip(definition.control_ranges, found, strict=True):
        thresholds[shape.column] = [*thresholds.get(shape.column, ()), *own["threshold"].drop_nulls()]
    return replace(population, thresholds=thresholds)


def _add_percent(
    totals: pl.DataFrame, keys: Sequence[str], population: Population, tables: Tables
) -> pl.DataFrame:
    rows = tables[population.table]
    if not {*keys} <= {*rows.columns} or totals.select(keys).is_duplicated().any():
        return totals
    percents = rows.group_by(keys).agg(population.percent)
    return totals.join(percents, keys, "left", nulls_equal=True, maintain_order="left")


def _describe_gaps(rows: pl.DataFrame, population: Population) -> list[str]:
    verdicts = rows[population.name].filter(rows["kept"])
    return [
        f"{verdicts.null_count():,} of {len(verdicts):,} kept rows of {population.table}.csv lack a value or "
        f"a threshold for '{population.name}', and are left out of its percentage."
    ] * verdicts.has_nulls()


def _describe_threshold(found: pl.DataFrame) -> str:
    values = [f"{value:.4g}" for value in found["threshold"].drop_nulls()]
    name, column = found["population"].first(), found["column"].first()
    return (
        f"The threshold of '{name!s}' on {column!s}, from {found['control_cells'].sum():,} control cells: "
        f"{listed(values) or 'none'}."
    )
