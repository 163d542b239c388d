"""dose_response.csv: IC50, GR50 and Hill parameters for each drug, group of wells and measure.

It is made from a table of effects, with a row for each well, ``measure`` and reference (``against``).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from zoo.plates.dose_response import (
    FEWEST_DOSES,
    Crossing,
    HillCurve,
    growth_rate_inhibition,
    interpolate_crossing,
)
from zoo.plates.treatments import GROUP

CONTROLS = "controls"
SERIES = [*GROUP, "treatment", "dose_unit", "measure"]
_LEAST_CONTROL_FOLD = 1.1
_CENSORED = "is undetermined, as too many wells at the highest dose have no value"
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


def add_relative_response(effects: pl.DataFrame) -> pl.DataFrame:
    """Adds ``relative``, which is ``measured`` over ``expected``, and ``gr``, from ``at_treatment`` on."""
    measured, expected, before = pl.col("measured"), pl.col("expected"), pl.col("at_treatment")
    folds = effects.select(
        fold=(measured / before).clip(1e-6),
        control=pl.when(expected / before >= _LEAST_CONTROL_FOLD).then(expected / before),
    )
    gr = growth_rate_inhibition(*(folds[name].to_numpy() for name in folds.columns))
    return effects.with_columns(
        relative=pl.when(expected > 0).then(measured / expected), gr=pl.Series(gr).fill_nan(None)
    )


def dose_table(
    effects: pl.DataFrame, describe_losses: Callable[[pl.DataFrame, str], list[str]]
) -> pl.DataFrame:
    """Fits each dilution series against its controls, or without any, against its other reference.

    ``describe_losses`` takes a series' rows and its unit, and gives sentences on wells that lack a value.
    """
    known, rows = effects.drop_nulls("relative"), []
    for dosed in effects.filter("treated", pl.col("dose") > 0).partition_by(SERIES, maintain_order=True):
        usable = dosed.drop_nulls("relative")
        if CONTROLS in usable["against"]:
            dosed = dosed.filter(against=CONTROLS)
        elif len(usable):
            dosed = dosed.join(usable.head(1), "against", "semi")
        else:
            continue
        if dosed["dose"].n_unique() >= FEWEST_DOSES:
            row, statements = _fit_series(dosed, select_controls(dosed, known))
            statements += describe_losses(dosed, spell_unit(row["dose_unit"]))
            rows.append(row | {"statement": " ".join(statements)})
    return pl.DataFrame(rows, _SCHEMA)


def select_controls(series: pl.DataFrame, effects: pl.DataFrame) -> pl.DataFrame:
    keys = [*GROUP, "measure", "against"]
    return effects.filter(~pl.col("treated")).join(series.head(1), keys, "semi", nulls_equal=True)


def _fit_series(dosed: pl.DataFrame, controls: pl.DataFrame) -> tuple[dict[str, Any], list[str]]:
    series = dosed.drop_nulls("relative")
    row = series.select(*SERIES, "against", "hours").row(0, named=True)
    row |= {"doses": series["dose"].n_unique(), "wells": len(series)}
    unit, statements = spell_unit(row["dose_unit"]), []
    # Informative censoring: if the strongest responders are missing, the rest cannot show a drug to be weak.
    top_dose = dosed.filter(pl.col("dose") == pl.max("dose"))
    is_censored = top_dose["measured"].null_count() >= len(top_dose) / 2
    for name, column, prefix, floor in (("ic50", "relative", "", 0), ("gr50", "gr", "gr_", -1)):
        wells = series.drop_nulls(column)
        if wells["dose"].n_unique() >= FEWEST_DOSES:
            crossing, shape = _fit_curve(wells, controls, column, floor)
            row |= {f"{prefix}{parameter}": value for parameter, value in shape.items()}
            row |= {name: crossing.dose, f"{name}_lower": crossing.lower, f"{name}_upper": crossing.upper}
            is_open = is_censored and crossing.dose is None and np.nanmean(wells[column].to_numpy()) > 0.5
            words = _CENSORED if is_open else describe_crossing(crossing, unit, bool(shape))
            statements.append(f"{name.upper()} {words}.")
        elif name == "ic50":
            statements.append(f"IC50 is undetermined, as under {FEWEST_DOSES} doses have a value.")
            break
        elif series["at_treatment"].count():
            statements.append("There is no GR50: the untreated wells hardly grew.")
    return row, statements


def _fit_curve(
    wells: pl.DataFrame, controls: pl.DataFrame, column: str, floor: float
) -> tuple[Crossing, dict[str, float | None]]:
    """The crossing, and the Hill curve's parameters. There are none if that curve does not fit."""
    data = wells["dose"].to_numpy(), wells[column].to_numpy(), controls[column].drop_nulls().to_numpy()
    curve = HillCurve.fit(*data, floor)
    if curve.lacks_fit(*data):
        return interpolate_crossing(*data[:2]), {}
    shape = {"ec50": curve.midpoint[0], "hill_slope": curve.slope[0], "plateau": curve.plateau[0]}
    return curve.crossing(), shape if curve.has_midpoint else dict.fromkeys(shape)


def spell_unit(unit: str | None) -> str:
    return f" {unit}" if unit else ""


def describe_crossing(crossing: Crossing, unit: str, is_fitted: bool) -> str:
    if crossing.dose is None:
        return f"{crossing.statement}{unit}"
    if not is_fitted:
        return f"is about {format_dose(crossing.dose)}{unit}, by interpolation, as no Hill curve fits"
    lower = "below the doses" if crossing.lower is None else format_dose(crossing.lower)
    upper = "above the doses" if crossing.upper is None else format_dose(crossing.upper)
    return f"is {format_dose(crossing.dose)}{unit} ({lower} to {upper})"


def format_dose(dose: float) -> str:
    return np.format_float_positional(dose, 3, fractional=False, trim="-")
