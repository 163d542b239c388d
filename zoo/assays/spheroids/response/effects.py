"""A drug's effect on each well, tested against its own forecast and against the controls."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from zoo.assays.spheroids.forecast.controls import Outcome
from zoo.assays.spheroids.response.plateau import describe_plateau, find_plateau
from zoo.assays.spheroids.response.vanishing import find_dissolved, has_vanished
from zoo.assays.spheroids.settings import SpheroidSettings
from zoo.assays.spheroids.wells import FACTS, Well, group_wells, step_hours
from zoo.errors import UserError
from zoo.plates.controls import require_alike_controls
from zoo.plates.dose_tables import CONTROLS
from zoo.plates.treatments import DESIGN, GROUP, WELL
from zoo.pretrained.forecaster import Forecast
from zoo.processing.encoders.curves import HOURS, HYPOXIC, SIZE, sizes_at
from zoo.processing.growth.prediction_intervals import HYPOXIC_SHARE, PredictionBand

ALPHA = 0.05
SIZE_MEASURE, HYPOXIC_MEASURE = "size", "hypoxic area"
FORECAST = "forecast"
_LEAST_ROOM = 0.01  # of the ceiling, so that a full well has finite odds
_NUMBERS = ("hours", "at_treatment", "measured", "expected", "expected_lower", "expected_upper", "p_value")
SCHEMA: dict[str, Any] = {
    **{"plate": pl.String, "well": pl.String, "treated": pl.Boolean, **DESIGN},
    **{"measure": pl.String, "against": pl.String, **dict.fromkeys(_NUMBERS, pl.Float64)},
    **{"reason": pl.String, "vanished": pl.Boolean},
}


@dataclass(frozen=True)
class Readout:
    """One measure of a group of wells. NaN where a well lacks it."""

    measure: str
    hours: float
    values: np.ndarray
    at_treatment: np.ndarray | None = None
    """Given where wells are compared by their growth since then."""
    least_spread: float = 0.0
    ceiling: float = np.inf

    def scale(self, values: np.ndarray) -> np.ndarray:
        """The scale on which growth is linear: the logarithm, or below a ceiling the logit."""
        room = (1 - values / self.ceiling).clip(_LEAST_ROOM)
        return np.log(values.clip(1e-9) / room)

    def unscale(self, levels: np.ndarray) -> np.ndarray:
        """The inverse of ``scale``."""
        return 1 / (np.exp(-levels.clip(-60, 60)) + 1 / self.ceiling)

    @property
    def scores(self) -> np.ndarray:
        """What is compared between wells: their growth, or else their values."""
        if self.at_treatment is None:
            return self.values
        return self.scale(self.values) - self.scale(self.at_treatment)


@dataclass(frozen=True)
class Endpoint:
    """When a group's effects are read, and what has become of its spheroids by then."""

    hours: float
    tolerance_hours: float
    is_on_plateau: bool
    vanished: set[Well]
    dissolved: set[Well]
    """Those of ``vanished`` that count as a size of zero."""

    def value(self, well: Well, column: int) -> float:
        if well in self.vanished:
            return 0.0 if column == SIZE and well in self.dissolved else np.nan
        return well.value_at(self.hours, column, self.tolerance_hours)


def effects_table(
    wells: list[Well], outcomes: dict[Well, Outcome], settings: SpheroidSettings, notes: list[str]
) -> pl.DataFrame:
    """Controls have rows too, each against the others: they show the false-positive rate."""
    last = max((well.curve[-1, HOURS] for well in wells if len(well.curve)), default=np.inf)
    if (settings.effect_at_hours or 0) > max(last + step_hours(wells) / 2, 0):
        raise UserError(
            f"effect_at_hours={settings.effect_at_hours:g} is after the last scan, at {last:g} h.",
            setting="effect_at_hours",
        )
    rows: list[dict[str, Any]] = []
    for group in group_wells([well for well in wells if well.facts["treated"] is not None], GROUP):
        if any(len(well.curve) for well in group):
            rows += _group_effects(group, outcomes, settings, notes)
    references = {"effect": "expected", "lower": "expected_upper", "upper": "expected_lower"}
    percents = {
        f"{name}_percent": pl.when(pl.col(column) > 0).then(100 * (pl.col("measured") / pl.col(column) - 1))
        for name, column in references.items()
    }
    table = pl.DataFrame(rows, SCHEMA).fill_nan(None)
    table = table.with_columns(**percents, affected=pl.col("p_value") < ALPHA)
    last_columns = ["p_value", "affected", "vanished", "reason"]
    return table.select(pl.exclude(last_columns), *last_columns)


def size_measure(well: Well) -> str:
    """An export's own metric keeps its name."""
    return SIZE_MEASURE if well.facts["metric"].lower() == "area" else well.facts["metric"]


def add_size_effects(wells: pl.DataFrame, effects: pl.DataFrame, response: str | None) -> pl.DataFrame:
    """Adds each well's ``effect_percent``, against its first reference."""
    first = select_size_effects(effects, response).unique(WELL, keep="first", maintain_order=True)
    return wells.join(first.select(*WELL, "effect_percent"), WELL, "left", nulls_equal=True)


def select_size_effects(effects: pl.DataFrame, response: str | None) -> pl.DataFrame:
    return effects.filter(~pl.col("measure").is_in([HYPOXIC_MEASURE, response or HYPOXIC_MEASURE]))


def _group_effects(
    wells: list[Well], outcomes: dict[Well, Outcome], settings: SpheroidSettings, notes: list[str]
) -> list[dict[str, Any]]:
    endpoint, rows = _choose_endpoint(wells, settings, notes), []
    if settings.treated_at_hours is not None and endpoint.hours < settings.treated_at_hours:
        return []
    if any(well.facts["treated"] for well in wells) or settings.treated_at_hours is not None:
        size, *others = _collect_readouts(wells, endpoint, settings)
        if settings.controls is None:
            scores = size.scale(size.values) if size.at_treatment is None else size.scores
            require_alike_controls([well.facts for well in wells], scores)
        for readout in (size, *others):
            rows += _test_against_controls(wells, readout)
    for well in wells:
        if isinstance(own := outcomes.get(well), Forecast):
            rows += _test_against_forecast(well, own, endpoint, settings.treated_at_hours)
    gone = {well.facts["well"] for well in endpoint.vanished}
    return [row | {"vanished": row["well"] in gone} for row in rows]


def _choose_endpoint(wells: list[Well], settings: SpheroidSettings, notes: list[str]) -> Endpoint:
    hours = settings.effect_at_hours if settings.effect_at_hours is not None else _last_common_scan(wells)
    first = min(well.curve[0, HOURS] for well in wells if len(well.curve))
    start, tolerance = max(first, settings.treated_at_hours or first), step_hours(wells) / 2
    has_drug = any(well.facts["treated"] for well in wells)
    plateau = find_plateau(wells, start, hours) if has_drug else None
    if plateau is not None and plateau < hours:
        is_moved = settings.effect_at_hours is None and plateau > start
        notes.append(describe_plateau(wells, plateau, hours, is_moved))
        hours = plateau if is_moved else hours
    vanished = {well for well in wells if has_vanished(well, start, hours, tolerance)}
    is_on_plateau = plateau is not None and plateau < hours
    return Endpoint(hours, tolerance, is_on_plateau, vanished, find_dissolved(wells, vanished))


def _last_common_scan(wells: list[Well]) -> float:
    """The latest time to which most wells have been scanned, and most controls have lasted."""
    ends = [
        [max([well.curve[-1, HOURS], *well.empty_hours]) for well in wells if len(well.curve)],
        [well.curve[-1, HOURS] for well in wells if len(well.curve) and well.is_control],
    ]
    return min(float(np.quantile(own, 0.5, method="higher")) for own in ends if own)


def _size_at_treatment(well: Well, hours: float, usual_hours: float, tolerance: float) -> float:
    """Extrapolated from earlier scans alone. Most wells' last one is at ``usual_hours``."""
    before = well.curve[well.curve[:, HOURS] <= hours][-3:]
    if not len(before) or usual_hours - before[-1, HOURS] > tolerance * (3 if len(before) > 1 else 1):
        return np.nan
    return float(sizes_at(np.array([hours]), before)[0]) if (before[:, SIZE] > 0).all() else before[-1, SIZE]


def _sizes_at_treatment(
    wells: list[Well], treated_at_hours: float | None, tolerance: float
) -> tuple[float, np.ndarray]:
    """And when that is. Where no scan came before the treatment, the first stands for it."""
    scans = [well.curve[:, HOURS] for well in wells if len(well.curve)]
    first = min(hours[0] for hours in scans)
    if treated_at_hours is None or treated_at_hours < first:
        starts = np.array(
            [well.curve[0, [HOURS, SIZE]] if len(well.curve) else [np.nan] * 2 for well in wells]
        )
        return first, np.where(starts[:, 0] <= first + tolerance, starts[:, 1], np.nan)
    lasts = [hours[hours <= treated_at_hours][-1] for hours in scans if hours[0] <= treated_at_hours]
    usual = float(np.median(lasts))
    sizes = [_size_at_treatment(well, treated_at_hours, usual, tolerance) for well in wells]
    return treated_at_hours, np.array(sizes)


def _collect_readouts(wells: list[Well], endpoint: Endpoint, settings: SpheroidSettings) -> list[Readout]:
    hours, tolerance = endpoint.hours, endpoint.tolerance_hours
    sizes, hypoxic = (np.array([endpoint.value(well, at) for well in wells]) for at in (SIZE, HYPOXIC))
    start, before = _sizes_at_treatment(wells, settings.treated_at_hours, tolerance)
    before = before * [well.gain_by_fusing(start, hours) for well in wells]
    # A single scan, a plateau, or a metric that starts from zero has no growth to speak of.
    has_grown = hours > start and not endpoint.is_on_plateau and np.sum(before > 0) > 9 * np.sum(before <= 0)
    baseline = np.where(before > 0, before, np.nan) if has_grown else None
    readouts = [Readout(size_measure(wells[0]), hours, sizes, baseline, ceiling=wells[0].ceiling)]
    if np.isfinite(hypoxic).any():
        least_spread = HYPOXIC_SHARE / 2 * np.nanmedian(sizes)
        readouts.append(Readout(HYPOXIC_MEASURE, hours, hypoxic, least_spread=least_spread))
    if settings.response:
        readouts.append(Readout(settings.response, hours, np.array([well.response for well in wells])))
    return readouts


def _test_against_controls(wells: list[Well], readout: Readout) -> list[dict[str, Any]]:
    """Tests each well against Student's t prediction interval of the controls, itself left out."""
    from scipy.special import stdtr, stdtrit

    values, before, scores = readout.values, readout.at_treatment, readout.scores
    is_control = np.array([well.is_control for well in wells]) & np.isfinite(scores)
    if not is_control.any():
        return []
    rows = []
    for place, well in enumerate(wells):
        row = _start_row(well, readout.measure, CONTROLS, readout.hours, values[place])
        others = scores[is_control & (np.arange(len(wells)) != place)]
        if not np.isfinite(scores[place]) or not len(others):
            when = "at the time of treatment" if np.isfinite(values[place]) else f"at {readout.hours:g} h"
            reason = f"it has no value {when}" if len(others) else "it is the only control"
            rows.append(row | {"reason": reason})
            continue
        count, mean = len(others), others.mean()
        spread = max(others.std(ddof=1), readout.least_spread, 1e-12) if count > 1 else np.nan
        error = spread * np.sqrt(1 + 1 / count)
        margin = stdtrit(count - 1, 1 - ALPHA / 2) * error
        limits = mean + np.array([0, -margin, margin])
        if before is not None:
            limits = readout.unscale(readout.scale(before)[place] + limits)
            row["at_treatment"] = before[place]
        limits = limits.clip(max=readout.ceiling)
        row |= dict(zip(("expected", "expected_lower", "expected_upper"), limits, strict=True))
        rows.append(row | {"p_value": 2 * stdtr(count - 1, -abs(scores[place] - mean) / error)})
    return rows


def _test_against_forecast(
    well: Well, forecast: Forecast, endpoint: Endpoint, treated_at_hours: float | None
) -> list[dict[str, Any]]:
    """At the end of the forecast, if that comes first."""
    hours = min(endpoint.hours, forecast.hours[np.isfinite(forecast.size.centre)].max(initial=-np.inf))
    tolerance = endpoint.tolerance_hours
    if hours < forecast.hours[0] - tolerance or (treated_at_hours is not None and hours <= treated_at_hours):
        return []
    rows, gain = [], well.gain_by_fusing(forecast.hours[0] - tolerance, hours)
    bands: list[tuple[str, int, PredictionBand | None]] = [
        (size_measure(well), SIZE, replace(forecast.size, centre=forecast.size.centre + np.log(gain))),
        (HYPOXIC_MEASURE, HYPOXIC, forecast.hypoxia),
    ]
    for measure, column, whole in bands:
        is_gone = well in endpoint.vanished and well.empty_hours[0] <= hours + tolerance
        measured = endpoint.value(well, column) if is_gone else well.value_at(hours, column, tolerance)
        if whole is None or (column == HYPOXIC and np.isnan(measured)):
            continue
        band = whole.interpolate(np.array([hours]), forecast.hours)
        lower, upper = band.limits(1 - ALPHA)
        rows.append(
            _start_row(well, measure, FORECAST, hours, measured)
            | {"expected": band.sizes[0], "expected_lower": lower[0], "expected_upper": upper[0]}
            | {"p_value": band.p_values(np.array([measured]).clip(1e-9 * (column == SIZE)))[0]}
            | {"reason": f"it has no value at {hours:g} h" if np.isnan(measured) else None}
        )
        if column == SIZE and treated_at_hours is not None:
            rows[-1]["at_treatment"] = gain * _size_at_treatment(well, treated_at_hours, -np.inf, tolerance)
    return rows


def _start_row(well: Well, measure: str, against: str, hours: float, measured: float) -> dict[str, Any]:
    facts = {name: well.facts[name] for name in FACTS}
    return facts | {"measure": measure, "against": against, "hours": hours, "measured": measured}
