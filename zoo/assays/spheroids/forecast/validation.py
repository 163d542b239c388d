"""Validates a checkpoint on a plate's drug-free scans: a binomial test of coverage, and a t test of bias."""

from dataclasses import replace

import numpy as np

from zoo.assays.spheroids.forecast.time_to_target import leaves_band
from zoo.assays.spheroids.wells import Well
from zoo.pretrained.forecaster import Forecast
from zoo.processing.encoders.curves import HOURS, SIZE

_STRAY_RATE = 0.1  # the most that is expected of wells like those in training
_MISFIT_P = 0.02
_LEAST_BIAS = 0.05


def check_on_plate(forecasts: dict[Well, Forecast], lines: int, treated_at_hours: float | None) -> str | None:
    """Why ``forecasts``, of wells of one kind, are refused; None if they stand.

    ``lines`` is how many the checkpoint knows. Without controls, scans up to ``treated_at_hours`` serve.
    """
    from scipy.special import bdtrc

    strays, errors = _compare_untreated_scans(forecasts, treated_at_hours)
    if not strays:
        is_guessed = lines > 1 and not all(well.facts["cell_line"] for well in forecasts)
        return "no line is named, and no later scan confirms one: give cell_line=" if is_guessed else None
    is_unsupported = all(strays) and any(well.facts["treated"] for well in forecasts)
    if is_unsupported or _is_biased(errors) or bdtrc(sum(strays) - 1, len(strays), _STRAY_RATE) < _MISFIT_P:
        return (
            f"the model does not hold on this plate: without a drug, {sum(strays)} of {len(strays)} wells "
            f"leave its band, and wells end {np.expm1(np.mean(errors)):+.0%} off. Use forecaster=controls"
        )
    return None


def _compare_untreated_scans(
    forecasts: dict[Well, Forecast], treated_at_hours: float | None
) -> tuple[list[bool], list[float]]:
    """For each well that has such scans: whether they leave its band, and the last one's log error."""
    strays, errors = [], []
    has_controls = sum(well.is_control for well in forecasts) > 1
    until = -np.inf if has_controls or treated_at_hours is None else treated_at_hours
    for well, own in forecasts.items():
        hours = well.curve[:, HOURS]
        expected = np.interp(hours, own.hours, own.size.sizes, np.nan, np.nan)
        is_usable = (well.is_control | (hours <= until)) & (expected > 0) & (well.curve[:, SIZE] > 0)
        if is_usable.any():
            scans = well.curve[is_usable]
            strays.append(leaves_band(replace(well, curve=scans), own))
            errors.append(float(np.log(scans[-1, SIZE] / expected[is_usable][-1])))
    return strays, errors


def _is_biased(errors: list[float]) -> bool:
    """A shared error within each well's band would still pass for an effect in a treatment's mean."""
    from scipy.special import stdtrit

    if (count := len(errors)) < 3:
        return False
    margin = stdtrit(count - 1, 1 - _MISFIT_P / 2) * np.std(errors, ddof=1) / np.sqrt(count)
    return bool(abs(np.mean(errors)) > max(margin, _LEAST_BIAS))
