"""treatments.csv: the mean effect of each treatment and dose."""

import numpy as np
import polars as pl

from zoo.assays.spheroids.response.effects import ALPHA
from zoo.plates.treatments import GROUP


def treatments_table(effects: pl.DataFrame) -> pl.DataFrame:
    """Each treatment's mean effect, with Welch's t test and 95% confidence interval against the controls."""
    from scipy.special import stdtr, stdtrit

    keys = [*GROUP, "measure", "against"]
    effect = pl.col("effect_percent")
    summary = [pl.len().alias("wells"), effect.mean(), (effect.var() / pl.len()).alias("_variance")]
    known = effects.drop_nulls("effect_percent")
    # A forecast's own error is shared among the wells, and the controls show its size.
    controls = known.filter(~pl.col("treated")).group_by(keys)
    shared_errors = controls.agg(_controls=pl.len(), _shared=effect.var() / pl.len())
    table = (
        known.filter("treated")
        .group_by(*GROUP, "treatment", "dose", "dose_unit", "measure", "against", maintain_order=True)
        .agg(
            pl.median("hours"),
            *summary,
            affected_wells=pl.sum("affected"),
            dissolved_wells=(pl.col("vanished") & (pl.col("measured") == 0)).sum(),
        )
        .join(shared_errors, keys, "left", nulls_equal=True, maintain_order="left")
        .sort(*keys[:-2], "treatment", "dose", maintain_order=True)
    )
    own, shared = pl.col("_variance"), (pl.col("_shared") * (1 + effect / 100) ** 2).fill_null(0)
    freedom = (own + shared) ** 2 / (
        own**2 / (pl.col("wells") - 1) + (shared**2 / (pl.col("_controls") - 1)).fill_null(0).fill_nan(0)
    )
    statistics = table.select(effect, (own + shared).sqrt(), _freedom=freedom)
    mean, error, freedoms = statistics.to_numpy().astype(float).T
    with np.errstate(divide="ignore", invalid="ignore"):
        margin = stdtrit(freedoms, 1 - ALPHA / 2) * error
        p_values = 2 * stdtr(freedoms, -np.abs(mean / error))
    return (
        table.drop("^_.*$")
        .with_columns(lower_percent=mean - margin, upper_percent=mean + margin, p_value=p_values)
        .fill_nan(None)
        .select(pl.exclude("^.*_wells$"), "^.*_wells$")
    )
