"""Tests between groups of independent units. Statistics and effects are of ``a`` relative to ``b``.

To import scipy.stats takes a third of ``compare``'s time, so it serves only where a formula does not.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import nan, sqrt
from typing import Literal

import numpy as np
import polars as pl
import scipy
from scipy import special

from zoo.stats.effect_sizes import Effect, cliffs_delta, cohens_d, cohens_dz, hedges_g, rank_biserial

Correction = Literal["holm", "bonferroni", "fdr_bh", "none"]
MOST_PERMUTATIONS = 20_000
MOST_EXACT = 8
"""Groups that both have more units take the normal approximation, as in SciPy."""


@dataclass(frozen=True)
class Outcome:
    """What the data cannot settle is NaN."""

    statistic: float = nan
    p_value: float = nan
    effect: str | None = None
    effect_size: float = nan
    effect_lower: float = nan
    effect_upper: float = nan
    difference: float = nan
    """Of the means, with its 95% interval."""
    lower: float = nan
    upper: float = nan
    smallest_p: float = nan
    """The lowest p-value that a rank test can give for groups of these sizes."""


def mann_whitney(a: np.ndarray, b: np.ndarray) -> Outcome:
    orders = special.comb(len(a) + len(b), len(a)).round()
    ranks, fewer = _rank(np.concatenate([a, b])), min(len(a), len(b))
    u = ranks[: len(a)].sum() - len(a) * (len(a) + 1) / 2
    # SciPy's own choice would approximate under ties, and call three against three significant.
    if orders <= MOST_PERMUTATIONS and fewer > 1:
        sums = np.sum(list(combinations(ranks, fewer)), axis=1)
        found = (ranks[: len(a)] if fewer == len(a) else ranks[len(a) :]).sum()
        p_value = min(1, 2 * min((sums <= found).mean(), (sums >= found).mean()))
    elif fewer > MOST_EXACT and np.ptp(ranks):
        error = ranks.std(ddof=1) * sqrt(len(a) * len(b) / len(ranks))
        p_value = min(1, 2 * special.ndtr((0.5 - abs(u - len(a) * len(b) / 2)) / error))
    else:
        p_value = scipy.stats.mannwhitneyu(a, b).pvalue
    smallest = min(1, 2 / orders)
    return Outcome(u, max(p_value, smallest), *cliffs_delta(a, b), *_difference(a, b), smallest)


def welch(a: np.ndarray, b: np.ndarray) -> Outcome:
    if not _has_spread(a, b):
        return Outcome(difference=a.mean() - b.mean())
    error, freedom = _estimate_error(a, b)
    return t_test(a.mean() - b.mean(), error, freedom, hedges_g(a, b, freedom))


def paired_t(a: np.ndarray, b: np.ndarray) -> Outcome:
    changes = _changes(a, b)
    if not _has_spread(changes):
        return Outcome(difference=changes.mean())
    return t_test(changes.mean(), *_estimate_error(changes), cohens_dz(changes))


def t_test(difference: float, error: float, freedom: float, effect: Effect) -> Outcome:
    t = difference / error
    return Outcome(t, 2 * special.stdtr(freedom, -abs(t)), *effect, *_bound(difference, error, freedom))


def mixed_t_test(difference: float, error: float, freedom: float, sd: float) -> Outcome:
    """Of a mixed model's fixed effect. ``sd`` is that of a single value, from all its variances."""
    margin = error * special.stdtrit(freedom, 0.975)
    return t_test(difference, error, freedom, cohens_d(difference, margin, sd))


def wilcoxon(a: np.ndarray, b: np.ndarray) -> Outcome:
    changes = _changes(a, b)
    signed = changes[changes != 0]
    if not len(signed):
        return Outcome(0, 1, difference=0)
    effect = rank_biserial(_rank(abs(signed)) * np.sign(signed))
    w, p_value = scipy.stats.wilcoxon(signed)
    return Outcome(w, p_value, *effect, *_mean_change(changes), 2 * 0.5 ** len(changes))


def kruskal_wallis(groups: Sequence[np.ndarray]) -> Outcome:
    pooled = np.concatenate(groups)
    if not np.ptp(pooled):
        return Outcome(0, 1)
    starts = np.cumsum([len(group) for group in groups])[:-1]
    h, h_apart = (
        sum(len(part) * (part.mean() - ranks.mean()) ** 2 for part in np.split(ranks, starts))
        / ranks.var(ddof=1)
        for ranks in (_rank(pooled), np.arange(len(pooled)))
    )
    p_value, smallest = special.chdtrc(len(groups) - 1, [h, max(h, h_apart)])
    return Outcome(h, p_value, "epsilon squared", h / (len(pooled) - 1), smallest_p=smallest)


def dunn(groups: Mapping[str, np.ndarray]) -> Callable[[str, str], Outcome]:
    """Compares two groups by their ranks among all groups (Dunn 1964, with the correction for ties)."""
    ranks = _rank(np.concatenate(list(groups.values())))
    parts = np.split(ranks, np.cumsum([len(group) for group in groups.values()])[:-1])
    means, spread = dict(zip(groups, map(np.mean, parts), strict=True)), ranks.std(ddof=1)

    def between(first: str, second: str) -> Outcome:
        if not spread:
            return Outcome(0, 1, difference=0)
        a, b = groups[first], groups[second]
        error = spread * sqrt(1 / len(a) + 1 / len(b))
        z = (means[first] - means[second]) / error
        widest_z = (len(ranks) - (len(a) + len(b)) / 2) / error
        p_value, smallest = 2 * special.ndtr([-abs(z), -widest_z])
        return Outcome(z, p_value, *cliffs_delta(a, b), *_difference(a, b), smallest)

    return between


def adjust_p_values(p_values: np.ndarray, method: Correction) -> np.ndarray:
    """One family's p-values, adjusted. A test that could not be made stays NaN, and does not count."""
    # statsmodels' multipletests gives the same, but importing it would slow `compare` by a quarter.
    adjusted = p_values.astype(float)
    made = np.argsort(adjusted)[: np.count_nonzero(~np.isnan(adjusted))]
    if method == "bonferroni":
        adjusted *= len(made)
    elif method == "holm":
        adjusted[made] = np.maximum.accumulate(adjusted[made] * np.arange(len(made), 0, -1))
    elif method == "fdr_bh" and len(made):
        adjusted[made] = scipy.stats.false_discovery_control(adjusted[made].clip(max=1))
    return adjusted.clip(max=1)


def _has_spread(*groups: np.ndarray) -> bool:
    return all(len(group) > 1 for group in groups) and any(np.ptp(group) for group in groups)


def _changes(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """``a - b`` without rounding noise, which would break ties: 0.3 - 0.2 is not quite 0.2 - 0.1."""
    largest = max(abs(a).max(), abs(b).max()) or 1
    return np.round(a - b, 12 - int(np.log10(largest)))


def _rank(values: np.ndarray) -> np.ndarray:
    return pl.Series(values).rank().to_numpy()


def _estimate_error(*groups: np.ndarray) -> tuple[float, float]:
    """The standard error of one mean or of a difference of two, with Satterthwaite's degrees of freedom."""
    sizes = np.array([len(group) for group in groups])
    variances = np.array([group.var(ddof=1) for group in groups]) / sizes
    return sqrt(variances.sum()), 1 / ((variances / variances.sum()) ** 2 / (sizes - 1)).sum()


def _bound(estimate: float, error: float, freedom: float) -> tuple[float, float, float]:
    margin = error * special.stdtrit(freedom, 0.975)
    return estimate, estimate - margin, estimate + margin


def _difference(a: np.ndarray, b: np.ndarray) -> tuple[float, float, float]:
    return _bound(a.mean() - b.mean(), *_estimate_error(a, b) if _has_spread(a, b) else (nan, nan))


def _mean_change(changes: np.ndarray) -> tuple[float, float, float]:
    return _bound(changes.mean(), *_estimate_error(changes) if _has_spread(changes) else (nan, nan))
