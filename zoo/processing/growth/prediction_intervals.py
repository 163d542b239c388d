"""A forecaster's prediction intervals and applicability domain, calibrated on one cell line's wells."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from zoo.processing.growth.regression import FEWEST_WELLS, GrowthRegression, shape_basis

COVERAGE = 0.9
HYPOXIC_SHARE = 0.02  # of its area, from which a spheroid counts as hypoxic
START_MARGIN_STEPS = 2
_KNOTS = 13
_NEIGHBOURS, _NEIGHBOURHOOD = 12, 0.4
_ERROR_PER_GAP = 0.15  # at the last point, for each unit of log size from the nearest training well
_LEAST_ERROR = 0.005


@dataclass(frozen=True)
class GrowthCurves:
    """Sizes on a common grid of time, a row for each well, with NaN for a later one that is missing."""

    early: np.ndarray
    start_hours: np.ndarray
    later: np.ndarray
    hypoxic: np.ndarray
    """At the later points."""

    def take(self, rows: np.ndarray) -> "GrowthCurves":
        return GrowthCurves(*(getattr(self, field.name)[rows] for field in fields(self)))

    def fit_regression(self, later: np.ndarray | None = None) -> GrowthRegression:
        later = self.later if later is None else later
        return GrowthRegression.fit(np.log(self.early), self.start_hours, np.log(later))


@dataclass(frozen=True)
class PredictionBand:
    """One well's predictive distribution at its later points: Student's t in the log of size + offset."""

    centre: np.ndarray
    error: np.ndarray
    freedom: np.ndarray
    offset: float = 0.0
    ceiling: float = np.inf
    """What no size can exceed, such as a confluence of 100%."""

    @property
    def sizes(self) -> np.ndarray:
        return (np.exp(self.centre) - self.offset).clip(0, self.ceiling)

    def limits(self, coverage: float = COVERAGE) -> tuple[np.ndarray, np.ndarray]:
        from scipy.special import stdtrit

        margin = (stdtrit(self.freedom, (1 + coverage) / 2) * self.error).clip(max=30)
        lower, upper = (np.exp(self.centre + sign * margin) - self.offset for sign in (-1, 1))
        return lower.clip(0, self.ceiling), upper.clip(0, self.ceiling)

    def p_values(self, measured: np.ndarray) -> np.ndarray:
        from scipy.special import stdtr

        centre = np.where(measured > 0, self.centre, np.log(self.sizes + self.offset))
        centre = centre.clip(max=np.log(self.ceiling + self.offset))
        return 2 * stdtr(self.freedom, -np.abs(np.log(measured + self.offset) - centre) / self.error)

    def interpolate(self, hours: np.ndarray, grid: np.ndarray) -> "PredictionBand":
        rows = (np.interp(hours, grid, row) for row in (self.centre, self.error, self.freedom))
        centre, error, freedom = rows
        return replace(self, centre=centre, error=error, freedom=freedom)


@dataclass(frozen=True)
class ResidualScale:
    """The RMS leave-one-out residual at each later point, of the nearest training wells by early size."""

    levels: np.ndarray
    spread: np.ndarray
    freedom: np.ndarray

    @classmethod
    def fit(cls, residuals: np.ndarray, levels: np.ndarray) -> "ResidualScale":
        knots = np.linspace(levels.min(), levels.max(), _KNOTS)
        distances = np.abs(knots[:, None] - levels)
        ranked = np.sort(distances)
        reach = ranked[:, min(_NEIGHBOURS, len(levels)) - 1].clip(_NEIGHBOURHOOD)
        near = (distances <= reach[:, None]).astype(float)
        counts = near @ np.isfinite(residuals)
        variance = near @ np.nan_to_num(residuals) ** 2 / np.where(counts >= FEWEST_WELLS, counts, np.nan)
        # Between two seeding densities, nothing shows how the curve bends.
        unseen = np.outer(_ERROR_PER_GAP * ranked[:, 0], np.linspace(0, 1, residuals.shape[1] + 1)[1:] ** 0.5)
        return cls(knots, np.sqrt(variance + unseen**2 + _LEAST_ERROR**2), (counts - 1).clip(1))

    def band(self, centre: np.ndarray, level: float, offset: float = 0.0) -> PredictionBand:
        knot = np.abs(self.levels - level).argmin()
        return PredictionBand(centre, self.spread[knot], self.freedom[knot], offset)


@dataclass(frozen=True)
class HypoxiaModel:
    """The hypoxic area is about what a spheroid has beyond the size at which its middle turns hypoxic.

    So hypoxic area + ``onset`` carries on the curve of the size below ``onset``, and is forecast like one.
    """

    onset: float
    centre: float
    knots: np.ndarray
    coefficients: np.ndarray
    errors: ResidualScale

    @classmethod
    def fit(cls, wells: GrowthCurves) -> "HypoxiaModel | None":
        if np.isfinite(wells.hypoxic).any(axis=1).sum() < FEWEST_WELLS:
            return None
        is_hypoxic = wells.hypoxic > HYPOXIC_SHARE * wells.later
        rows = np.flatnonzero(is_hypoxic.any(axis=1))
        first = rows, is_hypoxic[rows].argmax(axis=1)
        viable = (wells.later - wells.hypoxic)[first].clip(0.1 * wells.later[first])
        onset = float(np.median(viable) if len(rows) else 2 * np.nanmax(wells.later))
        continued = wells.hypoxic + np.where(wells.hypoxic > 0, onset, np.minimum(wells.later, onset))
        regression, early = wells.fit_regression(continued), np.log(wells.early)
        fitted = regression.predict(early, wells.start_hours)
        residuals = (np.log(continued) - fitted) / (1 - regression.leverage)
        errors = ResidualScale.fit(residuals, early.mean(axis=1))
        return cls(onset, regression.centre, regression.knots, regression.coefficients, errors)

    def band(self, early: np.ndarray, start_hours: float) -> PredictionBand:
        regression = GrowthRegression(self.centre, self.knots, self.coefficients, np.empty(0))
        centre = regression.predict(np.log(early)[None], np.array([start_hours]))[0]
        return self.errors.band(centre, np.log(early).mean(), self.onset)


@dataclass(frozen=True)
class IntervalCalibration:
    ranges: np.ndarray
    """The applicability domain: the limits of the early size, the early growth, and the hour of the start."""
    errors: ResidualScale
    hypoxia: HypoxiaModel | None

    @classmethod
    def fit(
        cls, wells: GrowthCurves, fitted: np.ndarray, leverage: np.ndarray, step_hours: float
    ) -> "IntervalCalibration":
        """``fitted`` is the in-sample forecast. ``leverage`` turns its residuals into leave-one-out ones."""
        course = np.column_stack([_fit_level_and_rise(wells.early), wells.start_hours])
        # A new well falls outside the extremes of n others 2 times in n + 1.
        few = 1 / len(course)
        margins = [
            0.02 + few + 3 * few * min(np.ptp(course[:, 0]), 0.5),
            0.05 + few / 2 + (0.1 + 2 * few) * np.ptp(course[:, 1]),
            START_MARGIN_STEPS * step_hours,
        ]
        ranges = np.column_stack([course.min(axis=0) - margins, course.max(axis=0) + margins])
        residuals = np.log(wells.later / fitted) / (1 - leverage)
        return cls(ranges, ResidualScale.fit(residuals, course[:, 0]), HypoxiaModel.fit(wells))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "IntervalCalibration":
        def errors(own: dict[str, Any]) -> ResidualScale:
            return ResidualScale(**{name: np.array(values, float) for name, values in own["errors"].items()})

        hypoxia = (own := stored["hypoxia"]) and HypoxiaModel(
            own["onset"],
            own["centre"],
            np.array(own.get("knots", []), float),
            np.array(own["coefficients"], float),
            errors(own),
        )
        return cls(np.array(stored["ranges"]), errors(stored), hypoxia)

    @property
    def starts(self) -> np.ndarray:
        return self.ranges[2]

    def check_domain(self, early: np.ndarray, start_hours: float) -> str | None:
        """Why a well lies outside the applicability domain, and so is not forecast; None if inside."""
        level, growth = _fit_level_and_rise(early[None])[0]
        sizes, growths, starts = self.ranges
        if not starts[0] <= start_hours <= starts[1]:
            return (
                f"its early points start at {start_hours:g} h, outside the training range of "
                f"{max(starts[0], 0):g} to {starts[1]:g} h"
            )
        if not sizes[0] <= level <= sizes[1]:
            return "its early size of {:.3g} is outside the training range of {:.3g} to {:.3g}".format(
                *np.exp([level, *sizes])
            )
        if not growths[0] <= growth <= growths[1]:
            return "its early growth of {:+.0%} is outside the training range of {:+.0%} to {:+.0%}".format(
                *np.expm1([growth, *growths])
            )
        return None

    def bands(
        self, sizes: np.ndarray, early: np.ndarray, start_hours: float
    ) -> tuple[PredictionBand, PredictionBand | None]:
        """Around one well's forecast ``sizes``, and for its hypoxic area."""
        band = self.errors.band(np.log(sizes.clip(1e-9)), np.log(early).mean())
        return band, self.hypoxia.band(early, start_hours) if self.hypoxia else None


def _fit_level_and_rise(early: np.ndarray) -> np.ndarray:
    """The mean log size, and its rise from the first point to the last along a fitted line."""
    return np.log(early) @ shape_basis(early.shape[1])[:, :2] * [1, 2]
