"""``value ~ group + (group | replicate)``, the linear mixed model of RT-DC (Herbig et al. 2018).

Each replicate's count, mean and standard deviation in each group are sufficient statistics, so the time
does not depend on the number of events. A random intercept and slope are the same as a random mean in each
group, with any covariance between the two, and that is how the model is written here.
"""

from math import sqrt

import numpy as np
import polars as pl
from scipy import optimize

from zoo.stats.group_tests import Outcome, mixed_t_test

CONTRAST = np.array([1.0, -1.0])
SYMMETRIC_BASIS = np.array([[[1, 0], [0, 0]], [[0, 1], [1, 0]], [[0, 0], [0, 1]]])


def random_slopes(a: pl.DataFrame, b: pl.DataFrame) -> Outcome:
    """The REML fit, and a t-test with the replicates' degrees of freedom.

    The likelihood-ratio test takes the variances for known, and so is far too eager with few replicates.

    Args:
        a: A row for each replicate of one group: its ``unit``, ``rows``, mean ``value`` and ``sd``.
        b: Those of the other group. A replicate need not be in both.
    """
    both = a.join(b, "unit", "full", maintain_order="left_right")
    counts, means, sds = (
        both.select(name, f"{name}_right").fill_null(0).to_numpy().astype(float)
        for name in ("rows", "value", "sd")
    )
    is_there = counts > 0
    averages = means.sum(axis=0) / is_there.sum(axis=0)
    centred, plain_difference = (means - averages) * is_there, averages @ CONTRAST
    if min(len(a), len(b)) < 2 or not centred.any():
        return Outcome(difference=plain_difference)
    # With one row in each, the events' variance cannot be told from the replicates', and need not be.
    pooled = ((counts - 1) * sds**2).sum() / max(1, counts.sum() - is_there.sum())
    within = max(pooled, 1e-10 * np.square(centred).mean())
    precisions, pairs = counts / within, is_there.all(axis=1).sum()
    between = _fit_covariance(centred, precisions, is_paired=pairs > 1)
    weights, shifts, covariance = _estimate_means(centred, precisions, between)
    if pairs > 1:
        covariance = _inflate_covariance(weights, covariance)
    difference, error = plain_difference + shifts @ CONTRAST, sqrt(CONTRAST @ covariance @ CONTRAST)
    freedom = (pairs if pairs > 1 else min(len(a), len(b))) - 1
    return mixed_t_test(difference, error, freedom, sqrt(np.trace(between) / 2 + within))


def _estimate_means(
    means: np.ndarray, precisions: np.ndarray, between: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Generalised least squares: each replicate's weights, the groups' means, and their covariance.

    Args:
        means: (replicates, 2).
        precisions: Of each mean, from its rows alone; 0 where a replicate lacks the group.
        between: The covariance of a replicate's two true means.
    """
    diagonals = precisions[:, :, None] * np.eye(2)
    weights = np.linalg.solve(np.eye(2) + diagonals @ between, diagonals)
    covariance = np.linalg.inv(weights.sum(axis=0))
    return weights, covariance @ np.einsum("kij,kj->i", weights, means), covariance


def _inflate_covariance(weights: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Kenward and Roger's (1997) allowance for weights that are estimates. Balanced data need none."""
    root = np.linalg.cholesky(covariance)  # in these coordinates the covariance is the identity
    weights = root.T @ weights @ root
    first = np.einsum("kij,ajl->akil", weights, SYMMETRIC_BASIS)
    slopes = np.einsum("akij,kjl->ail", first, weights)
    curvatures = np.einsum("akij,bkjl,klm->abim", first, first, weights)
    excess = curvatures - slopes[:, None] @ slopes
    information = np.einsum("akij,bkji->ab", first, first) - np.einsum("abii->ab", curvatures + excess)
    allowance = np.einsum("ab,abij->ij", np.linalg.pinv(information / 2), excess)
    return covariance + 2 * root @ allowance @ root.T


def _fit_covariance(means: np.ndarray, precisions: np.ndarray, is_paired: bool) -> np.ndarray:
    """``between`` by REML, as a Cholesky factor relative to the centred means' own."""
    is_free = np.tri(2) if is_paired else np.eye(2)
    moments = means.T @ means / len(means) + np.diag(1 / precisions.max(axis=0))
    scale = np.linalg.cholesky(moments * np.maximum(is_free, is_free.T))

    def to_factor(parameters: np.ndarray) -> np.ndarray:
        return scale @ (parameters.reshape(2, 2) * is_free)

    def measure_deviance(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """With its gradient."""
        factor = to_factor(parameters)
        weights, fitted, covariance = _estimate_means(means, precisions, between := factor @ factor.T)
        scores = np.einsum("kij,kj->ki", weights, means - fitted)
        spread = np.linalg.slogdet(np.eye(2) + precisions[:, :, None] * between)[1].sum()
        deviance = spread - np.linalg.slogdet(covariance)[1] + (scores * (means - fitted)).sum()
        slope = (weights - weights @ covariance @ weights).sum(axis=0) - scores.T @ scores
        return deviance, (2 * scale.T @ slope @ factor * is_free).ravel()

    factor = to_factor(optimize.minimize(measure_deviance, np.eye(2).ravel(), jac=True, method="L-BFGS-B").x)
    return factor @ factor.T
