"""Forecasts from the plate's own untreated wells, which are themselves forecast by leave-one-out."""

import math
from collections.abc import Iterator

import numpy as np

from zoo.assays.spheroids.wells import Well, step_hours
from zoo.pretrained.forecaster import Forecast
from zoo.processing.encoders.curves import HOURS, SIZE, hypoxic_at, sizes_at
from zoo.processing.growth.outliers import despike_early, despike_later
from zoo.processing.growth.prediction_intervals import GrowthCurves, IntervalCalibration

Outcome = Forecast | str
"""A forecast, or why there is none."""
UNKNOWN_TREATMENT_TIME = "it is treated, and treated_at_hours= does not say when"
FEWEST_CONTROLS = 3
EARLY_POINTS = 5
MOST_LATER_POINTS = 200
MOST_LEFT_OUT = 40  # with more controls, cross-validation has this many folds


def forecast_from_controls(wells: list[Well], treated_at_hours: float | None) -> dict[Well, Outcome]:
    """From the last scans before the treatment, or else the first five."""
    step = step_hours(wells)
    curves = {well: curve for well in wells if len(curve := well.curve[well.curve[:, SIZE] > 0])}
    outcomes: dict[Well, Outcome] = dict.fromkeys(wells, "too few sizes among its early points")
    if not step or not curves:
        return outcomes
    # Wells that were first scanned on different days each have their own schedule.
    starts = {well: curve[0, HOURS] for well, curve in curves.items()}
    while starts:
        first = min(starts.values())
        last_early = first + (EARLY_POINTS - 0.5) * step if treated_at_hours is None else treated_at_hours
        cohort = {well: curves[well] for well, start in starts.items() if start <= max(last_early, first)}
        outcomes |= _forecast_cohort(cohort, treated_at_hours, step)
        starts = {well: start for well, start in starts.items() if well not in cohort}
    return outcomes


def _forecast_cohort(
    curves: dict[Well, np.ndarray], treated_at_hours: float | None, step: float
) -> dict[Well, Outcome]:
    early_hours, later_hours = _split_scans(_find_scan_times(list(curves.values()), step), treated_at_hours)
    if not len(early_hours) or not len(later_hours):
        side = "after" if len(early_hours) else "before"
        return dict.fromkeys(curves, f"there is no scan {side} the treatment")
    until = early_hours[-1] + step / 4 if treated_at_hours is None else treated_at_hours
    outcomes: dict[Well, Outcome] = {}
    rows = {}
    for well, curve in curves.items():
        early = curve[(curve[:, HOURS] > early_hours[0] - 1.5 * step) & (curve[:, HOURS] <= until)]
        if well.facts["treated"] and treated_at_hours is None:
            outcomes[well] = UNKNOWN_TREATMENT_TIME
        elif len(early) > len(early_hours) / 2:
            later = np.where(later_hours <= curve[-1, HOURS] + step / 2, sizes_at(later_hours, curve), np.nan)
            hypoxic = hypoxic_at(later_hours, curve, step / 2)
            rows[well] = despike_early(sizes_at(early_hours, early)), early_hours[0], later, hypoxic
    has_later = {well for well, (_, _, later, _) in rows.items() if np.isfinite(later).any()}
    controls = np.flatnonzero([well.is_control and well in has_later for well in rows])
    if len(controls) < FEWEST_CONTROLS:
        reason = f"there are under {FEWEST_CONTROLS} untreated wells of its kind to fit on"
        return outcomes | dict.fromkeys(rows, reason)
    known, usable = GrowthCurves(*map(np.array, zip(*rows.values(), strict=True))), list(rows)
    return outcomes | {usable[row]: own for row, own in _cross_predict(known, controls, later_hours, step)}


def _cross_predict(
    known: GrowthCurves, controls: np.ndarray, later_hours: np.ndarray, step: float
) -> Iterator[tuple[int, Outcome]]:
    """Each row of ``known`` with its forecast, by a fit to the rows ``controls`` that has not seen it."""
    folds = (controls[fold::MOST_LEFT_OUT] for fold in range(min(len(controls), MOST_LEFT_OUT)))
    for left_out in (np.setdiff1d(np.arange(len(known.early)), controls), *folds):
        training = known.take(np.setdiff1d(controls, left_out))
        regression = training.fit_regression(despike_later(training.early, training.later))
        fitted = np.exp(regression.predict(np.log(training.early), training.start_hours))
        calibration = IntervalCalibration.fit(training, fitted, regression.leverage, step)
        sizes = np.exp(regression.predict(np.log(known.early[left_out]), known.start_hours[left_out]))
        for row, own in zip(left_out, sizes, strict=True):
            early, start = known.early[row], known.start_hours[row]
            refusal = calibration.check_domain(early, start)
            yield row, refusal or Forecast(later_hours, *calibration.bands(own, early, start), None)


def _split_scans(hours: np.ndarray, treated_at_hours: float | None) -> tuple[np.ndarray, np.ndarray]:
    """The early times to forecast from, and the later ones, thinned so that the last stays."""
    cut = min(EARLY_POINTS, len(hours) - 1)
    if treated_at_hours is not None:
        cut = int(np.searchsorted(hours, treated_at_hours, "right"))
    stride = math.ceil((len(hours) - cut) / MOST_LATER_POINTS) or 1
    return hours[max(cut - EARLY_POINTS, 0) : cut], hours[cut:][::-stride][::-1]


def _find_scan_times(curves: list[np.ndarray], step: float) -> np.ndarray:
    """The times of the plate's scans, though each may have taken a while from well to well."""
    hours = np.unique(np.concatenate([curve[:, HOURS] for curve in curves]))
    scans = np.split(hours, np.flatnonzero(np.diff(hours) > step / 4) + 1)
    if max(np.ptp(scan) for scan in scans) > step / 2:
        return np.arange(hours[0], hours[-1] + step / 2, step)
    return np.array([np.median(scan) for scan in scans])
