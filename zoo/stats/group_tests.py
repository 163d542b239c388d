"""Tests between groups of independent units. Statistics and effects are of ``a`` relative to ``b``."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import nan, sqrt
from typing import Any, Literal

import numpy as np
from scipy import special, stats

from zoo.stats.effect_sizes import cliffs_delta, cohens_dz, hedges_g, rank_biserial

Correction = Literal["holm", "bonferroni", "fdr_bh", "none"]
MOST_PERMUTATIONS = 20_000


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
    # With ties SciPy approximates, which would call three against three significant.
    is_small_and_tied = orders <= MOST_PERMUTATIONS and len({*a, *b}) < len(a) + len(b)
    can_permute = is_small_and_tied and min(len(a), len(b)) > 1
    method = stats.PermutationMethod(MOST_PERMUTATIONS) if can_permute else "auto"
    u, p_value = stats.mannwhitneyu(a, b, method=method)
    smallest = min(1, 2 / orders)
    return Outcome(u, max(p_value, smallest), *cliffs_delta(a, b), *_difference(a, b), smallest)


def welch(a: np.ndarray, b: np.ndarray) -> Outcome:
    if not _has_spread(a, b):
        return Outcome(difference=a.mean() - b.mean())
    t, p_value = found = _welch(a, b)
    return Outcome(t, p_value, *hedges_g(a, b, found.df), *_difference(a, b))


def paired_t(a: np.ndarray, b: np.ndarray) -> Outcome:
    changes = _changes(a, b)
    if not _has_spread(changes):
        return Outcome(difference=changes.mean())
    t, p_value = stats.ttest_1samp(changes, 0)
    return Outcome(t, p_value, *cohens_dz(changes), *_mean_change(changes))


def wilcoxon(a: np.ndarray, b: np.ndarray) -> Outcome:
    changes = _changes(a, b)
    signed = changes[changes != 0]
    if not len(signed):
        return Outcome(0, 1, difference=0)
    effect = rank_biserial(stats.rankdata(abs(signed)) * np.sign(signed))
    w, p_value = stats.wilcoxon(signed)
    return Outcome(w, p_value, *effect, *_mean_change(changes), 2 * 0.5 ** len(changes))


def kruskal_wallis(groups: Sequence[np.ndarray]) -> Outcome:
    pooled = np.concatenate(groups)
    if not np.ptp(pooled):
        return Outcome(0, 1)
    h, p_value = stats.kruskal(*groups)
    apart = np.split(np.arange(len(pooled)), np.cumsum([len(group) for group in groups])[:-1])
    smallest = min(p_value, stats.kruskal(*apart).pvalue)
    return Outcome(h, p_value, "epsilon squared", h / (len(pooled) - 1), smallest_p=smallest)


def dunn(groups: Mapping[str, np.ndarray]) -> Callable[[str, str], Outcome]:
    """Compares two groups by their ranks among all groups (Dunn 1964, with the correction for ties)."""
    ranks = stats.rankdata(np.concatenate(list(groups.values())))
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
        adjusted[made] = stats.false_discovery_control(adjusted[made].clip(max=1))
    return adjusted.clip(max=1)


def _has_spread(*groups: np.ndarray) -> bool:
    return all(len(group) > 1 for group in groups) and any(np.ptp(group) for group in groups)


def _changes(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """``a - b`` without rounding noise, which would break ties: 0.3 - 0.2 is not quite 0.2 - 0.1."""
    largest = max(abs(a).max(), abs(b).max()) or 1
    return np.round(a - b, 12 - int(np.log10(largest)))


def _welch(a: np.ndarray, b: np.ndarray) -> Any:
    # SciPy warns of a constant group, such as controls normalised to 1; the other group's spread serves.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return stats.ttest_ind(a, b, equal_var=False)


def _difference(a: np.ndarray, b: np.ndarray) -> tuple[float, float, float]:
    lower, upper = _welch(a, b).confidence_interval() if _has_spread(a, b) else (nan, nan)
    return a.mean() - b.mean(), lower, upper


def _mean_change(changes: np.ndarray) -> tuple[float, float, float]:
    lower, upper = stats.ttest_1samp(changes, 0).confidence_interval() if _has_spread(changes) else (nan, nan)
    return changes.mean(), lower, upper
