"""dose_response.csv: a curve for each drug, group of wells and measure."""

from typing import Any

import numpy as np
import polars as pl

from zoo.assays.spheroids.effects import CONTROLS
from zoo.assays.spheroids.wells import GROUP
from zoo.errors import listed
from zoo.stats.dose_response import FEWEST_DOSES, Crossing, HillCurve, growth_rate_inhibition

SERIES = [*GROUP, "treatment", "dose_unit", "measure"]
_LEAST_CONTROL_FOLD = 1.1
_NUMBERS = [
    *(f"{name}{limit}" for name in ("ic50", "gr50") for limit in ("", "_lower", "_upper")),
    *("ec50", "hill_slope", "plateau", "gr_ec50", "gr_hill_slope", "gr_plateau"),
]
_SCHEMA: dict[str, Any] = {
    **dict.fromkeys([*SERIES, "against"], pl.String),
    **{"hours": pl.Float64, "doses": pl.Int64, "wells": pl.Int64},
    **dict.fromkeys(_NUMBERS, pl.Float64),
    "statement": pl.String,
}


def with_relative(effects: pl.DataFrame) -> pl.DataFrame:
    """With ``relative``, the share of what was expected, and ``gr``."""
    measured, expected, before = pl.col("measured"), pl.col("expected"), pl.col("at_treatment")
    folds = effects.select(
        fold=(measured / before).clip(1e-6),
        control=pl.when(expected / before >= _LEAST_CONTROL_FOLD).then(expected / before),
    )
    gr = growth_rate_inhibition(*(folds[name].to_numpy() for name in folds.columns))
    return effects.with_columns(
        relative=pl.when(expected > 0).then(measured / expected), gr=pl.Series(gr).fill_nan(None)
    )


def dose_table(effects: pl.DataFrame) -> pl.DataFrame:
    """Against the controls where there are some, and else against the forecasts."""
    known, rows = effects.drop_nulls("relative"), []
    for dosed in effects.filter("treated", pl.col("dose") > 0).partition_by(SERIES, maintain_order=True):
        series = dosed.drop_nulls("relative")
        series = series.filter(against=CONTROLS) if CONTROLS in series["against"] else series
        if series["dose"].n_unique() >= FEWEST_DOSES:
            rows.append(_fitted(series, controls_of(series, known)))
            if lost := sorted(set(dosed["dose"]) - set(series["dose"])):
                rows[-1]["statement"] += (
                    f" The doses {listed(map(_digits, lost))} have no usable scan then, and take no part. "
                    "If the drug dissolved those spheroids, it is stronger than this says."
                )
    return pl.DataFrame(rows, _SCHEMA)


def controls_of(series: pl.DataFrame, effects: pl.DataFrame) -> pl.DataFrame:
    keys = [*GROUP, "measure", "against"]
    return effects.filter(~pl.col("treated")).join(series.head(1), keys, "semi", nulls_equal=True)


def _fitted(series: pl.DataFrame, controls: pl.DataFrame) -> dict[str, Any]:
    row = series.select(*SERIES, "against", "hours").row(0, named=True)
    row |= {"doses": series["dose"].n_unique(), "wells": len(series)}
    unit, statements = f" {row['dose_unit']}" if row["dose_unit"] else "", []
    for name, column, prefix, floor in (("ic50", "relative", "", 0), ("gr50", "gr", "gr_", -1)):
        wells = series.drop_nulls(column)
        if wells["dose"].n_unique() >= FEWEST_DOSES:
            curve = HillCurve.fit(
                wells["dose"].to_numpy(),
                wells[column].to_numpy(),
                controls[column].drop_nulls().to_numpy(),
                floor,
            )
            crossing = curve.crossing()
            row |= {
                f"{prefix}ec50": curve.midpoint[0],
                f"{prefix}hill_slope": curve.slope[0],
                f"{prefix}plateau": curve.plateau[0],
            }
            row |= {name: crossing.dose, f"{name}_lower": crossing.lower, f"{name}_upper": crossing.upper}
            statements.append(f"{name.upper()} {_in_words(crossing, unit)}.")
        elif series["at_treatment"].count():
            statements.append("There is no GR50: the untreated wells hardly grew.")
    return row | {"statement": " ".join(statements)}


def _in_words(crossing: Crossing, unit: str) -> str:
    if crossing.dose is None:
        return f"{crossing.statement}{unit}"
    lower, upper = (
        f"{side} the doses" if limit is None else _digits(limit)
        for side, limit in (("below", crossing.lower), ("above", crossing.upper))
    )
    return f"is {_digits(crossing.dose)}{unit} ({lower} to {upper})"


def _digits(dose: float) -> str:
    return np.format_float_positional(dose, 3, fractional=False, trim="-")
