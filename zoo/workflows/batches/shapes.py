"""The parts of a gate's or a population's rule: ranges, polygons and classes, to and from their text."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import inf, isfinite
from typing import Protocol, Self

import polars as pl

from zoo.pretrained.classifier import PROBABILITY
from zoo.processing.populations import Region
from zoo.processing.scales import LINEAR, LOG, PATTERN, Scale
from zoo.settings import format_value

_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_PLAIN_NAME = r'(?:(?! in | and )[^,"])+'
AXIS = rf'(?:({PATTERN}) )?("[^"]+"|{_PLAIN_NAME})'
"""A column's name, which may follow a scale. One that holds a comma, "in" or "and" stands in quotes."""
_RANGE = re.compile(rf"{AXIS} in ({_NUMBER})? ?\.\. ?({_NUMBER})?")
_CORNER = re.compile(rf"\( ?({_NUMBER}) ?, ?({_NUMBER}) ?\)")
_POLYGON = re.compile(rf"{AXIS}, ?{AXIS} in ((?:{_CORNER.pattern} ?){{3,}})")
_PREDICTED = "prediction is "
_EXAMPLES = "'area_um2 in 20..80', with 'and' between ranges, or 'x_um, y_um in (0,0) (9,0) (0,9)'"


class Shape(Protocol):
    @property
    def columns(self) -> tuple[str, ...]: ...

    @property
    def scales(self) -> tuple[Scale | None, ...]: ...

    def holds(self) -> pl.Expr: ...

    def rename(self, find_column: Callable[[str], str]) -> Self: ...


@dataclass(frozen=True)
class OnOneAxis:
    column: str
    scale: Scale | None = field(default=None, kw_only=True)
    """Only for plots: limits are in the data's units."""

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def scales(self) -> tuple[Scale | None, ...]:
        return (self.scale,)

    def rename(self, find_column: Callable[[str], str]) -> Self:
        return replace(self, column=find_column(self.column))


@dataclass(frozen=True)
class Range(OnOneAxis):
    low: float = -inf
    high: float = inf

    def holds(self) -> pl.Expr:
        return as_numbers(self.column).is_between(self.low, self.high)

    def __str__(self) -> str:
        limits = f"{_format_limit(self.low)}..{_format_limit(self.high)}"
        return f"{format_axis(self.column, self.scale)} in {limits}"


@dataclass(frozen=True)
class Predicted(OnOneAxis):
    """The rows that ``classifier=`` gave the class whose probability is the ``column``."""

    def holds(self) -> pl.Expr:
        return pl.col("prediction") == self.column.removeprefix(PROBABILITY)

    def __str__(self) -> str:
        return f"{_PREDICTED}{self.column.removeprefix(PROBABILITY)}"


class Polygon(Region):
    def holds(self) -> pl.Expr:
        return pl.map_batches(
            list(map(as_numbers, self.columns)),
            lambda pair: pl.Series(self.contains(pair[0].to_numpy(), pair[1].to_numpy())),
            pl.Boolean,
        )

    def rename(self, find_column: Callable[[str], str]) -> Self:
        return replace(self, columns=(find_column(self.columns[0]), find_column(self.columns[1])))

    def __str__(self) -> str:
        scales = (None if scale == LINEAR else scale for scale in self.scales)
        return f"{', '.join(map(format_axis, self.columns, scales))} in " + " ".join(
            f"({_format_limit(x)},{_format_limit(y)})" for x, y in self.corners
        )


def parse_shape(text: str) -> Range | Polygon | Predicted:
    if text.startswith(_PREDICTED):
        return Predicted(PROBABILITY + text.removeprefix(_PREDICTED).strip('"'))
    if (match := _RANGE.fullmatch(text)) and (match[3] or match[4]):
        low, high = float(match[3] or -inf), float(match[4] or inf)
        if low > high:
            raise ValueError("give the lower limit first")
        column, scale = parse_axis(match[1], match[2])
        return Range(column, low, high, scale=scale)
    if not (match := _POLYGON.fullmatch(text)):
        raise ValueError(f"write a gate as {_EXAMPLES}")
    (x, across), (y, up) = parse_axis(match[1], match[2]), parse_axis(match[3], match[4])
    corners = tuple((float(x), float(y)) for x, y in _CORNER.findall(match[5]))
    if any((across == LOG and x <= 0) or (up == LOG and y <= 0) for x, y in corners):
        raise ValueError("a corner on a log axis must be above zero")
    return Polygon((x, y), corners, (across or LINEAR, up or LINEAR))


def parse_axis(scale: str | None, name: str) -> tuple[str, Scale | None]:
    """From the two groups of ``AXIS``."""
    return name.strip().strip('"'), Scale.parse(scale) if scale else None


def format_axis(column: str, scale: Scale | None) -> str:
    is_plain = re.fullmatch(_PLAIN_NAME, column) and not re.match(rf"{PATTERN} |\w+ ?:", column)
    return (f"{scale} " if scale else "") + (column if is_plain else f'"{column}"')


def as_numbers(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.Float64).fill_nan(None)


def _format_limit(number: float) -> str:
    return format_value(float(number)) if isfinite(number) else ""
