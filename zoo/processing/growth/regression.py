"""A growth curve from its early points, by regression. Sizes here are logarithms, a row for each well."""

from dataclasses import dataclass
from itertools import product

import numpy as np

# Penalties to average over: for the level, the slope, the shape, the start and curvature, and the spline.
_PENALTIES = np.array(
    list(product((1e-4, 1e-2), *[(1e-4, 1e-3, 1e-2, 1e-1)] * 2, (1e-2, 1, 100), (1e-3, 3e-2, 1, 30)))
)
KNOTS = 9
_REWEIGHTINGS = 8
_TINY = 1e-9
FEWEST_WELLS = 2
HOURS_UNIT = 100


def shape_basis(points: int) -> np.ndarray:
    """Takes early sizes to their mean, their slope, and what each point adds to that line."""
    time = np.linspace(-1, 1, points) if points > 1 else np.zeros(1)
    mean, slope = np.full(points, 1 / points), time / max(float(time @ time), 1)
    return np.column_stack([mean, slope, np.eye(points) - mean[:, None] - np.outer(slope, time)])


@dataclass(frozen=True)
class GrowthRegression:
    """Bayesian ridge regression on the level, slope and shape of the early curve, robust to outliers.

    The early size enters as a linear spline with ``knots``, so that seeding densities need not grow alike.
    """

    centre: float
    knots: np.ndarray
    coefficients: np.ndarray
    """(terms, later points); NaN where too few wells were measured."""
    leverage: np.ndarray
    """(wells, later points). A residual over 1 less this is the leave-one-out residual."""

    @classmethod
    def fit(
        cls, early: np.ndarray, start_hours: np.ndarray, later: np.ndarray, n_knots: int = KNOTS
    ) -> "GrowthRegression":
        """``later`` is NaN where a well was not measured."""
        centre = float(early.mean())
        knots = np.quantile(early.mean(axis=1) - centre, np.linspace(0, 1, n_knots))
        terms = _design_matrix(early - centre, start_hours, knots)
        known = np.isfinite(later)
        enough = known.sum(axis=0) >= FEWEST_WELLS
        coefficients = np.full((terms.shape[1], later.shape[1]), np.nan)
        leverage = np.zeros(later.shape)
        if enough.any():
            known = known[:, enough]
            growth = np.where(known, later[:, enough] - early.mean(axis=1, keepdims=True), 0)
            penalty = _estimate_penalty(terms, growth, known, early.shape[1])
            coefficients[:, enough] = _fit_irls(terms, growth, known, penalty)
            inverses = np.linalg.inv(_gram_matrices(terms, known) + penalty)
            leverage[:, enough] = known * ((terms @ inverses) * terms).sum(axis=-1).T
        return cls(centre, knots, coefficients, leverage.clip(max=0.9))

    def predict(self, early: np.ndarray, start_hours: np.ndarray) -> np.ndarray:
        terms = _design_matrix(early - self.centre, start_hours, self.knots)
        return early.mean(axis=1, keepdims=True) + terms @ self.coefficients


def _design_matrix(early: np.ndarray, start_hours: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """``zoo.tasks.forecasting.RegressionLayer`` takes the coefficients in this order."""
    shape = early @ shape_basis(early.shape[1])
    level = shape[:, :1]
    bends = level.clip(knots[:-1], knots[1:]) - knots[:-1]
    return np.column_stack([np.ones(len(early)), shape, start_hours / HOURS_UNIT, level**2, bends])


def _gram_matrices(terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (terms.T * weights.T[:, None]) @ terms


def _estimate_penalty(terms: np.ndarray, growth: np.ndarray, known: np.ndarray, points: int) -> np.ndarray:
    """Empirical Bayes: the penalties' geometric mean by marginal likelihood. A well is one observation."""
    centred = terms[:, 1:] - terms[:, 1:].mean(axis=0)
    growth = known * (growth - growth.sum(axis=0) / known.sum(axis=0))
    candidates = np.repeat(_PENALTIES, [1, 1, points, 2, terms.shape[1] - points - 5], axis=1)
    precisions = centred.T @ centred + candidates[:, None] * np.eye(centred.shape[1])
    products = centred.T @ growth
    unexplained = (growth**2).sum(axis=0) - (products * (np.linalg.inv(precisions) @ products)).sum(axis=1)
    misfit = (len(terms) - 1) * np.log(unexplained.clip(_TINY)).mean(axis=1)
    deviance = misfit + np.linalg.slogdet(precisions)[1] - np.log(candidates).sum(axis=1)
    evidence = np.exp((deviance.min() - deviance) / 2)
    return np.diag([0, *np.exp(evidence @ np.log(candidates) / evidence.sum())])


def _fit_irls(terms: np.ndarray, growth: np.ndarray, known: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """Iteratively reweighted least squares with a pseudo-Huber loss, scaled by the mean absolute error."""
    weights, count = known.astype(float), known.sum(axis=0)
    for _ in range(_REWEIGHTINGS):
        products = ((weights * growth).T @ terms)[..., None]
        coefficients = np.linalg.solve(_gram_matrices(terms, weights) + penalty, products)[..., 0].T
        errors = known * np.abs(growth - terms @ coefficients)
        weights = known / np.hypot(1, errors / (errors.sum(axis=0) / count + _TINY))
        weights *= count / weights.sum(axis=0)
    return coefficients
