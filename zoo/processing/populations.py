"""A population: the rows of a table that meet a rule. Unlike a gate, it drops nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Region:
    """A polygon on two columns."""

    columns: tuple[str, str]
    corners: tuple[tuple[float, float], ...]
    logarithmic: tuple[bool, bool] = (False, False)
    """The edges are straight on the axes that the polygon was drawn on."""


@dataclass(frozen=True)
class Population:
    name: str
    """Also that of its column, which is true or false, and empty where a value of its rule is."""
    rule: str
    table: str
    parent: str | None
    """The population that it is a part and a percentage of."""
    thresholds: Mapping[str, Sequence[float]]
    """By column. Those from the controls are many, as each plate has its own."""
    regions: Sequence[Region]

    @property
    def is_classified(self) -> pl.Expr:
        """The rows that its percentage is of."""
        return pl.col("kept") & pl.col(self.name).is_not_null() & pl.col(self.parent or "kept")

    @property
    def members(self) -> pl.Expr:
        return pl.col(self.name).filter(self.is_classified)

    @property
    def percent_column(self) -> str:
        return f"percent_{self.name}"

    @property
    def percent(self) -> pl.Expr:
        """An aggregate. Without any row to classify, it is missing."""
        return (100 * self.members.mean()).alias(self.percent_column)
