"""forecast.csv; when a forecast crosses a target size; and whether a well leaves its prediction interval."""

import math
from typing import Any

import numpy as np
import polars as pl

from zoo.assays.spheroids.forecast.controls import Outcome
from zoo.assays.spheroids.readers.growth_tables import SQUARE_MICROMETRES
from zoo.assays.spheroids.settings import SpheroidSettings
from zoo.assays.spheroids.wells import Well
from zoo.errors import UserError
from zoo.pretrained.forecaster import Forecast
from zoo.processing.encoders.curves import HOURS, HYPOXIC, SIZE
from zoo.processing.growth.prediction_intervals import HYPOXIC_SHARE

_OUTSIDE_P, _OUTSIDE_SCANS = 0.01, 3
_IN_MICROMETRES = {
    "area_um2": "value",
    "lower_um2": "lower",
    "upper_um2": "upper",
    "hypoxic_area_um2": "hypoxic_value",
    "hypoxic_lower_um2": "hypoxic_lower",
    "hypoxic_upper_um2": "hypoxic_upper",
}


def forecast_table(outcomes: dict[Well, Outcome]) -> pl.DataFrame:
    schema: dict[str, Any] = {"plate": pl.String, "well": pl.String, "hours": pl.Float64, "unit": pl.String}
    parts = [pl.DataFrame(schema=schema | dict.fromkeys([*_IN_MICROMETRES.values(), "measured"], pl.Float64))]
    for well, own in outcomes.items():
        if isinstance(own, Forecast):
            columns = {name.replace("prediction", "value"): values for name, values in own.columns().items()}
            measured = _match_measured_sizes(well, own.hours)
            facts = {**well.place, "unit": well.facts["unit"], "measured": measured}
            parts.append(pl.DataFrame(facts | columns).fill_nan(None).drop_nulls("value"))
    table = pl.concat(parts, how="diagonal_relaxed")
    is_calibrated = pl.col("unit") == SQUARE_MICROMETRES
    return table.select(
        "plate",
        "well",
        "hours",
        *(pl.when(is_calibrated).then(column).alias(name) for name, column in _IN_MICROMETRES.items()),
        "unit",
        *_IN_MICROMETRES.values(),
        "measured",
        outside_band=~pl.col("measured").is_between("lower", "upper"),
    )


def resolve_target(settings: SpheroidSettings, wells: list[Well]) -> float | None:
    diameter = settings.target_diameter_um
    facts = [well.facts for well in wells]
    if diameter and all(own["unit"] == "um" and "diam" in own["metric"].lower() for own in facts):
        return diameter
    area = math.pi / 4 * diameter**2 if diameter else settings.target_area_um2
    if area and any(well.facts["unit"] != SQUARE_MICROMETRES for well in wells):
        raise UserError(
            "The sizes are not areas in um^2.",
            setting=("pixel_size_um", "target_value"),
            remedy="Give pixel_size_um=, or target_value= in their own unit.",
        )
    return area or settings.target_value


def estimate_crossing_times(well: Well, forecast: Forecast, target: float | None) -> dict[str, float | None]:
    """When the forecast, and either prediction limit, reaches its level; None if not within the horizon."""
    early = well.curve[well.curve[:, HOURS] < forecast.hours[0]]
    hours, answers = np.append(early[:, HOURS], forecast.hours), {}
    hypoxic_level = HYPOXIC_SHARE * np.append(early[:, SIZE], forecast.size.sizes)
    for name, band, measured, level in (
        ("target", forecast.size if target else None, early[:, SIZE], target),
        ("hypoxia", forecast.hypoxia, early[:, HYPOXIC], hypoxic_level),
    ):
        if band is not None:
            lower, upper = band.limits()
            curves = {"hours": band.sizes, "earliest_hours": upper, "latest_hours": lower}
            for suffix, sizes in curves.items():
                answers[f"{name}_{suffix}"] = _first_crossing(hours, np.append(measured, sizes) - level)
    return answers


def leaves_band(well: Well, forecast: Forecast) -> bool:
    """Whether several scans in a row lie outside the 99% prediction interval. Most wells leave 90% once."""
    hours = well.curve[:, HOURS]
    scans = well.curve[(hours >= forecast.hours[0]) & (hours <= forecast.hours[-1])]
    if not len(scans):
        return False
    band = forecast.size.interpolate(scans[:, HOURS], forecast.hours)
    is_far = band.p_values(scans[:, SIZE].clip(1e-9)) < _OUTSIDE_P
    run = min(_OUTSIDE_SCANS, len(scans))
    return bool((np.convolve(is_far, np.ones(run), "valid") == run).any())


def _match_measured_sizes(well: Well, hours: np.ndarray) -> np.ndarray:
    """At the scan nearest to each time, where there was one."""
    apart = np.abs(well.curve[:, HOURS] - hours[:, None])
    tolerance = np.diff(hours).min() / 4 if len(hours) > 1 else 0.5
    return np.where(apart.min(axis=1) <= tolerance, well.curve[apart.argmin(axis=1), SIZE], np.nan)


def _first_crossing(hours: np.ndarray, excess: np.ndarray) -> float | None:
    hours, excess = hours[np.isfinite(excess)], excess[np.isfinite(excess)]
    if not (excess >= 0).any():
        return None
    first = int(np.argmax(excess >= 0))
    span = slice(max(first - 1, 0), first + 1)
    return round(float(np.interp(0, excess[span], hours[span])), 1)
