"""Gates: ``gates.NAME=RULE`` keeps the rows inside a range or a polygon, and names itself in the others."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from math import inf, isfinite, log10
from typing import Protocol

import polars as pl
import polars.selectors as cs

from zoo.assays.base import EXCLUDED, GATED, Batch, S, Tables, TableSchema
from zoo.errors import UserError, listed, nearest
from zoo.processing.populations import Region
from zoo.settings import format_value

_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_RANGE = re.compile(rf"(\w+) in ({_NUMBER})? ?\.\. ?({_NUMBER})?")
_CORNER = re.compile(rf"\( ?({_NUMBER}) ?, ?({_NUMBER}) ?\)")
_POLYGON = re.compile(rf"(log )?(\w+) ?, ?(log )?(\w+) in ((?:{_CORNER.pattern} ?){{3,}})")
_EXAMPLES = "'area_um2 in 20..80', with 'and' between ranges, or 'x_um, y_um in (0,0) (9,0) (0,9)'"


class Shape(Protocol):
    @property
    def columns(self) -> tuple[str, ...]: ...

    def holds(self) -> pl.Expr: ...


@dataclass(frozen=True)
class Range:
    column: str
    low: float = -inf
    high: float = inf

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def holds(self) -> pl.Expr:
        return as_numbers(self.column).is_between(self.low, self.high)

    def __str__(self) -> str:
        return f"{self.column} in {_format_limit(self.low)}..{_format_limit(self.high)}"


class Polygon(Region):
    def holds(self) -> pl.Expr:
        """A point is inside if a ray from it crosses an odd number of edges."""
        x, y = (
            as_numbers(column).log10().fill_nan(None) if log else as_numbers(column)
            for column, log in zip(self.columns, self.logarithmic, strict=True)
        )
        corners = [
            [log10(value) if log else value for value, log in zip(corner, self.logarithmic, strict=True)]
            for corner in self.corners
        ]
        crossings = [
            ((y < y0) != (y < y1)) & (x < x0 + (y - y0) * ((x1 - x0) / (y1 - y0)))
            for (x0, y0), (x1, y1) in zip(corners, [*corners[1:], corners[0]], strict=True)
            if y0 != y1
        ]
        return pl.sum_horizontal(0, *crossings) % 2 == 1

    def __str__(self) -> str:
        axes = ("log " * log + column for column, log in zip(self.columns, self.logarithmic, strict=True))
        return f"{', '.join(axes)} in " + " ".join(
            f"({_format_limit(x)},{_format_limit(y)})" for x, y in self.corners
        )


@dataclass(frozen=True)
class Gate:
    name: str
    table: str | None
    """May be left out where only one table has the columns."""
    shapes: tuple[Shape, ...]
    setting: str = "gates"

    @classmethod
    def parse(cls, name: str, rule: str) -> "Gate":
        table, parts = split_rule(rule)
        try:
            return cls(name, table, tuple(map(parse_shape, parts)))
        except ValueError as error:
            raise UserError(f"gates.{name}={rule}: {error}.") from None

    @property
    def rule(self) -> str:
        return (f"{self.table}: " if self.table else "") + " and ".join(map(str, self.shapes))

    @property
    def columns(self) -> list[str]:
        return [column for shape in self.shapes for column in shape.columns]

    def fits(self, name: str, table: pl.DataFrame) -> bool:
        return self.table in (None, name) and {*self.columns} <= {*gateable_columns(table)}

    def holds(self) -> pl.Expr:
        """A row with a missing value is not inside."""
        return pl.all_horizontal(shape.holds() for shape in self.shapes).fill_null(False)

    def apply(self, table: pl.DataFrame) -> pl.DataFrame:
        return drop_rows(table, ~self.holds(), GATED + self.name)


def parse_gates(rules: Mapping[str, str]) -> list[Gate]:
    return [Gate.parse(name, rule) for name, rule in rules.items()]


def split_rule(rule: str) -> tuple[str | None, list[str]]:
    """The table that it names, and the parts that "and" joins."""
    table, _, body = " ".join(rule.split()).rpartition(":")
    return table.strip() or None, body.strip().split(" and ")


def gateable_columns(table: pl.DataFrame) -> list[str]:
    return table.select(cs.numeric() - cs.starts_with("_")).columns if "kept" in table else []


def drop_rows(table: pl.DataFrame, rows: pl.Expr, reason: str | pl.Series) -> pl.DataFrame:
    """A row that was dropped before keeps its first reason."""
    newly = rows & pl.col("kept")
    return table.with_columns(
        kept=pl.col("kept") & ~newly, reason=pl.when(newly).then(pl.lit(reason)).otherwise("reason")
    )


def apply_gates(
    batch: Batch[S], gates: Sequence[Gate], schemas: Mapping[str, TableSchema[S]]
) -> tuple[Tables, list[str]]:
    """The tables without what lies outside a gate or belongs to a dropped parent, and a note on each gate."""
    tables, notes = dict(batch.tables), []
    if gates:
        tables |= {name: schema.measure(batch) for name, schema in schemas.items() if schema.measure}
    for gate in gates:
        table = tables[name := find_table(gate, tables)]
        tables[name] = gate.apply(table)
        before, after = int(table["kept"].sum()), int(tables[name]["kept"].sum())
        notes.append(f"The gate '{gate.name}' dropped {before - after:,} of {before:,} rows of {name}.csv.")
    parents = {name: [schema.parent] for name, schema in schemas.items() if schema.parent}
    for name in TopologicalSorter(parents).static_order():
        if (parent := schemas[name].parent) and name in tables:
            tables[name] = _drop_with_parent(tables[name], tables[parent], schemas[parent].keys, parent)
    return tables, notes


def _drop_with_parent(
    table: pl.DataFrame, parent: pl.DataFrame, keys: Sequence[str], name: str
) -> pl.DataFrame:
    """A table without ``kept`` gains it, and there the parent's reason comes before a row's own."""
    if "kept" in parent:
        dropped = parent.filter(~pl.col("kept")).select(*keys, "reason")
    else:  # its excluded rows have left it
        dropped = table.select(keys).unique().join(parent, keys, "anti")
        dropped = dropped.with_columns(reason=pl.lit(f"{EXCLUDED}with its row of {name}.csv"))
    inherited = table.select(keys).join(dropped, keys, "left", maintain_order="left")["reason"]
    if "kept" in table:
        return drop_rows(table, pl.lit(inherited.is_not_null()), inherited)
    reason = pl.coalesce(inherited, "reason" if "reason" in table else None)
    return table.select(pl.exclude("reason"), kept=reason.is_null(), reason=reason)


def find_table(gate: Gate, tables: Tables) -> str:
    """The one table that has the gate's columns. They must hold values."""
    table = tables[name := _find_fitting_table(gate, tables)]
    if empty := [column for column in gate.columns if table.height and not table[column].count()]:
        raise UserError(
            f"{gate.setting}.{gate.name}: the column {empty[0]} is empty, so no row would be inside. Choose "
            "another, or give the calibration that it needs, such as pixel_size_um.",
            setting="pixel_size_um",
        )
    return name


def _find_fitting_table(gate: Gate, tables: Tables) -> str:
    fitting = [name for name, table in tables.items() if gate.fits(name, table)]
    if len(fitting) == 1:
        return fitting[0]
    columns = {name: found for name, table in tables.items() if (found := gateable_columns(table))}
    if fitting:
        problem = f"it fits {listed(fitting)}. Begin it with one of them, as in '{fitting[0]}: {gate.rule}'."
    elif not columns:
        problem = "only a table with the columns kept and reason takes gates, and this assay has none."
    elif gate.table not in (None, *columns):
        problem = f"'{gate.table}' takes no gates. {nearest(gate.table or '', columns)}"
    else:
        known = [column for name in columns if gate.table in (None, name) for column in columns[name]]
        unknown = next((column for column in gate.columns if column not in known), None)
        problem = (
            f"there is no column of numbers '{unknown}'. {nearest(unknown, known)}"
            if unknown
            else "its columns are in different tables."
        )
    raise UserError(f"{gate.setting}.{gate.name}: {problem}")


def parse_shape(text: str) -> Range | Polygon:
    if (match := _RANGE.fullmatch(text)) and (match[2] or match[3]):
        low, high = float(match[2] or -inf), float(match[3] or inf)
        if low > high:
            raise ValueError("give the lower limit first")
        return Range(match[1], low, high)
    if not (match := _POLYGON.fullmatch(text)):
        raise ValueError(f"write a gate as {_EXAMPLES}")
    corners = tuple((float(x), float(y)) for x, y in _CORNER.findall(match[5]))
    if any(match[1] and x <= 0 or match[3] and y <= 0 for x, y in corners):  # noqa: RUF021
        raise ValueError("a corner on a log axis must be above zero")
    return Polygon((match[2], match[4]), corners, (bool(match[1]), bool(match[3])))


def as_numbers(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.Float64).fill_nan(None)


def _format_limit(number: float) -> str:
    return format_value(float(number)) if isfinite(number) else ""
