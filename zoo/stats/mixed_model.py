"""A difference between two groups, allowing for days that shift all their units alike."""

import warnings
from math import sqrt

import numpy as np

from zoo.stats.group_tests import Outcome, mixed_t_test


def mixed_model(a: np.ndarray, b: np.ndarray, days_a: np.ndarray, days_b: np.ndarray) -> Outcome:
    """``value ~ group + (1 | day)`` by REML. A t-test, since a z-test is far too eager with a few days."""
    from statsmodels.regression.mixed_linear_model import MixedLM

    values = np.concatenate([a, b])
    names, days = np.unique(np.concatenate([days_a, days_b]), return_inverse=True)
    # Where no day has both groups, the days themselves are the independent samples.
    freedom = len(values) - len(names) - 1 if {*days_a} & {*days_b} else len(names) - 2
    if freedom < 1 or not (np.ptp(a) or np.ptp(b)):
        return Outcome(difference=a.mean() - b.mean())
    design = np.column_stack([np.ones(len(values)), np.arange(len(values)) < len(a)])
    scale = values.std()
    # statsmodels warns whenever days turn out not to differ, which is an ordinary result.
    with warnings.catch_warnings(action="ignore"):
        fit = MixedLM((values - values.mean()) / scale, design, days).fit(method="powell")
    day_variance, unit_variance = fit.cov_re[0, 0] * scale**2, fit.scale * scale**2
    difference, error = _weighted_difference(values, design, days, day_variance, unit_variance)
    return mixed_t_test(difference, error, freedom, sqrt(day_variance + unit_variance))


def _weighted_difference(
    values: np.ndarray, design: np.ndarray, days: np.ndarray, day_variance: float, unit_variance: float
) -> tuple[float, float]:
    """Generalised least squares. The fit's own errors fail where the days' variance is zero."""
    shrinkage = day_variance / (unit_variance + np.bincount(days) * day_variance)
    day_sums = np.column_stack([np.bincount(days, column) for column in design.T])
    weighted = (design - (shrinkage[:, None] * day_sums)[days]) / unit_variance
    covariance = np.linalg.inv(weighted.T @ design)
    return (covariance @ weighted.T @ values)[1], sqrt(covariance[1, 1])
