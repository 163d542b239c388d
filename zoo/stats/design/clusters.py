"""Whether a column of whole numbers names clusters of rows, where only the measurements can tell."""

import numpy as np

from zoo.stats.design.codes import level_means

LEAST_ERRATIC = 0.3
"""The share of the variation between levels that no trend explains."""
LEAST_EXPLAINED = 0.05
"""That variation, as a share of a measurement's whole."""


def names_clusters(codes: np.ndarray, labels: np.ndarray, ranks: np.ndarray, chance: float) -> bool:
    """A test for lack of fit: measurements change smoothly along a count, and jump from donor to donor.

    Args:
        codes: the column's levels, in the order of its numbers.
        labels: each row's class, as codes from 0.
        ranks: (rows, measurements), the other columns' ranks.
        chance: the test's level of significance.
    """
    from scipy.special import fdtrc

    parts = [_sum_squares(codes[labels == label], ranks[labels == label]) for label in np.unique(labels)]
    (between, erratic, within), (freedom, residual_freedom) = (
        np.sum(own, axis=0) for own in zip(*parts, strict=True)
    )
    if min(freedom, residual_freedom) < 1:
        return False
    noise = within / residual_freedom + 1e-12
    excess = erratic - freedom * noise
    is_clear = fdtrc(freedom, residual_freedom, erratic / freedom / noise) * len(noise) < chance
    is_large = excess > LEAST_EXPLAINED * (between + within)
    return bool((is_clear & is_large).any() and excess.sum() > LEAST_ERRATIC * between.sum())


def _sum_squares(codes: np.ndarray, ranks: np.ndarray) -> tuple[list[np.ndarray], list[int]]:
    """Between levels, of that beyond a parabola, and within levels; the last two's degrees of freedom."""
    codes = np.unique_inverse(codes).inverse_indices
    sizes, means = np.bincount(codes), level_means(ranks, codes)
    weights = np.sqrt(sizes)[:, None]
    effects = (means - ranks.mean(axis=0)) * weights
    trend = np.vander((sizes.cumsum() - sizes / 2) / len(codes), 3) * weights
    erratic = effects - trend @ np.linalg.lstsq(trend, effects)[0]
    squares = [(part**2).sum(axis=0) for part in (effects, erratic, ranks - means[codes])]
    return squares, [max(0, len(sizes) - 3), len(codes) - len(sizes)]
