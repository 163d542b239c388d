"""A forecast's errors, and the simple forecasts that it must beat."""

import numpy as np

from zoo.stats.bootstrap import bootstrap_counts, interval
from zoo.stats.regression import error_terms, errors_from_sums

RIDGE_PENALTIES = np.logspace(-4, 1, 11)


def forecast_errors(
    measured: np.ndarray, forecast: np.ndarray, wells: np.ndarray
) -> dict[str, tuple[float, list[float]]]:
    """Each error with its 95% confidence interval, by a bootstrap of whole wells."""
    terms = [np.abs(forecast - measured) / measured, *error_terms(measured, forecast)]
    values, draws = (
        {"mape_percent": 100 * sums[0] / sums[1], **errors_from_sums(sums[1:])}
        for sums in _sums(terms, wells)
    )
    return {name: (float(value), interval(value, draws[name])) for name, value in values.items()}


def coverage(is_inside: np.ndarray, wells: np.ndarray) -> tuple[float, list[float]]:
    """In percent, with its interval."""
    value, draws = (100 * inside / count for inside, count in _sums([is_inside, np.ones(len(wells))], wells))
    return float(value), interval(value, draws)


def mean_curve(later: np.ndarray, n_wells: int) -> np.ndarray:
    """The mean training curve, whatever a well's early course."""
    with np.errstate(invalid="ignore"):
        return np.tile(np.nansum(later, axis=0) / np.isfinite(later).sum(axis=0), (n_wells, 1))


def ridge(early: np.ndarray, later: np.ndarray, new_early: np.ndarray) -> np.ndarray:
    """Ridge regression on log size, its penalty chosen by leave-one-out cross-validation over wells."""
    from sklearn.linear_model import RidgeCV

    forecast = np.full((len(new_early), later.shape[1]), np.nan)
    patterns, pattern_of_point = np.unique(np.isfinite(later), axis=1, return_inverse=True)
    for number, wells in enumerate(patterns.T):
        if wells.sum() >= 2:
            points = pattern_of_point == number
            model = RidgeCV(RIDGE_PENALTIES).fit(np.log(early[wells]), np.log(later[wells][:, points]))
            forecast[:, points] = np.exp(model.predict(np.log(new_early))).reshape(len(new_early), -1)
    return forecast


def _sums(terms: list[np.ndarray], wells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over all wells, and over each bootstrap draw of them."""
    wells = np.unique_inverse(wells).inverse_indices
    by_well = np.stack([np.bincount(wells, term) for term in terms])
    return by_well.sum(axis=1), by_well @ bootstrap_counts(wells.max() + 1).T
