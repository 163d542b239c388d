"""How well a plate worked: the Z' factor of its controls, and its edge effect.

``wells`` is as for ``zoo.plates.readouts``.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from zoo.io.name_patterns import ROWS
from zoo.plates.readouts import ALIKE
from zoo.plates.treatments import DESIGN, WELL_PATTERN

_FEWEST_AT_EDGE = 3


@dataclass(frozen=True)
class EdgeEffect:
    """The outermost wells less the inner ones of the same treatment, with a 95% confidence interval."""

    difference: float
    lower: float
    upper: float
    p_value: float


def z_prime_table(wells: pl.DataFrame) -> pl.DataFrame:
    """Z' of Zhang et al. (1999) for each plate and kind of positive control, at its highest dose."""

    def describe(kind: str) -> dict[str, pl.Expr]:
        return {f"{kind}_wells": pl.len(), f"{kind}_mean": pl.mean("value"), f"{kind}_sd": pl.std("value")}

    wells, kind = wells.drop_nulls("value"), [*ALIKE, "treatment"]
    positive = wells.filter("positive_control")
    positive = positive.filter(pl.col("dose").eq_missing(pl.max("dose").over(kind)))
    negative = wells.filter(~pl.col("treated")).group_by(ALIKE).agg(**describe("negative"))
    window = (pl.col("positive_mean") - pl.col("negative_mean")).abs()
    return (
        positive.group_by(*kind, "dose", "dose_unit", maintain_order=True)
        .agg(**describe("positive"))
        .join(negative, ALIKE, nulls_equal=True, maintain_order="left")
        .with_columns(
            z_prime=pl.when(window > 0).then(1 - 3 * (pl.col("positive_sd") + pl.col("negative_sd")) / window)
        )
    )


def add_positions(wells: pl.DataFrame) -> pl.DataFrame:
    """Adds ``_row``, from 0, and ``_column``, from 1. They are empty where a name is no position."""
    letters, numbers = (pl.col("well").str.extract(f"^{WELL_PATTERN}$", group) for group in (1, 2))
    row = letters.str.to_uppercase().replace_strict(ROWS, range(len(ROWS)), default=None)
    return wells.with_columns(_row=row, _column=pl.when(row.is_not_null()).then(numbers.cast(pl.Int64)))


def subtract_treatments(plate: pl.DataFrame) -> pl.DataFrame:
    """One plate's wells that have replicates, with their positions, and ``value`` less their mean."""
    wells = add_positions(plate).drop_nulls("_row")
    row, column = pl.col("_row"), pl.col("_column")
    is_edge = (row == row.min()) | (row == row.max()) | (column == column.min()) | (column == column.max())
    wells = wells.with_columns(
        _edge=is_edge.cast(pl.Float64), _kind=pl.struct(*DESIGN, "treated", "positive_control")
    )
    wells = wells.drop_nulls("value").filter(pl.len().over("_kind") > 1)
    return wells.with_columns(pl.col(name) - pl.mean(name).over("_kind") for name in ("value", "_edge"))


def estimate_edge_effect(plate: pl.DataFrame) -> EdgeEffect | None:
    """By least squares, with a term for each treatment. None unless replicates lie at the edge and inside."""
    from scipy.special import stdtr, stdtrit

    wells = subtract_treatments(plate)
    edge, values = wells["_edge"].to_numpy(), wells["value"].to_numpy()
    freedom = len(wells) - wells["_kind"].n_unique() - 1
    if min((edge > 0).sum(), (edge < 0).sum()) < _FEWEST_AT_EDGE:
        return None
    difference = edge @ values / (edge @ edge)
    error = max(np.sqrt(((values - difference * edge) ** 2).sum() / freedom / (edge @ edge)), 1e-12)
    margin, p_value = stdtrit(freedom, 0.975) * error, 2 * stdtr(freedom, -abs(difference) / error)
    return EdgeEffect(difference, difference - margin, difference + margin, p_value)
