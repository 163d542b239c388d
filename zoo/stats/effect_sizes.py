"""Effect sizes of ``a`` relative to ``b``, with 95% intervals."""

from collections.abc import Callable
from functools import partial
from math import nan, sqrt
from typing import NamedTuple

import numpy as np
from scipy import special

Z = special.ndtri(0.975)
_QUANTILES = (np.arange(1000) + 0.5) / 1000


class Effect(NamedTuple):
    name: str | None = None
    size: float = nan
    lower: float = nan
    upper: float = nan


def cliffs_delta(a: np.ndarray, b: np.ndarray) -> Effect:
    """With Newcombe's (2006) score interval, which has a width even where the groups do not overlap."""

    def variance(delta: float) -> float:
        won, pairs, size = (1 + delta) / 2, len(a) * len(b), (len(a) + len(b)) / 2
        return (1 - delta**2) * (1 + (size - 1) * ((1 - won) / (2 - won) + won / (1 + won))) / pairs

    a, b = np.sort(a), np.sort(b)
    delta = (np.searchsorted(b, a).sum() - np.searchsorted(a, b).sum()) / (len(a) * len(b))
    return Effect("Cliff's delta", delta, *_invert_score_test(delta, variance))


def rank_biserial(signed_ranks: np.ndarray) -> Effect:
    """With Wilson's interval, from the signed-rank statistic's variance."""
    total = abs(signed_ranks).sum()
    balance, spread = signed_ranks.sum() / total, np.square(signed_ranks).sum() / total**2
    return Effect("rank-biserial r", balance, *_invert_score_test(balance, lambda r: spread * (1 - r**2)))


def hedges_g(a: np.ndarray, b: np.ndarray, welch_freedom: float) -> Effect:
    freedom = len(a) + len(b) - 2
    d = (a.mean() - b.mean()) / (pooled_sd := sqrt((len(a) * a.var() + len(b) * b.var()) / freedom))
    error = sqrt(a.var(ddof=1) / len(a) + b.var(ddof=1) / len(b)) / pooled_sd
    return Effect(
        "Hedges' g", d * (1 - 3 / (4 * freedom - 1)), *_invert_noncentral_t(d, error, welch_freedom)
    )


def cohens_dz(changes: np.ndarray) -> Effect:
    dz = changes.mean() / changes.std(ddof=1)
    return Effect("Cohen's dz", dz, *_invert_noncentral_t(dz, len(changes) ** -0.5, len(changes) - 1))


def cohens_d(difference: float, margin: float, sd: float) -> Effect:
    """Of a mixed model, whose ``sd`` is taken as known."""
    return Effect("Cohen's d", difference / sd, (difference - margin) / sd, (difference + margin) / sd)


def _invert_score_test(found: float, variance: Callable[[float], float]) -> list[float]:
    """The values from -1 to 1 that lie within Z of their own standard errors of ``found``."""

    def excess(value: float) -> float:
        return abs(found - value) - Z * sqrt(variance(value))

    start = np.clip(found, -1 + 1e-12, 1 - 1e-12)  # an end has no variance
    return [end if found == end else _find_root(excess, start, end) for end in (-1.0, 1.0)]


def _invert_noncentral_t(size: float, error: float, freedom: float) -> list[float]:
    """By quadrature, as SciPy's own inverse fails for a large t."""
    centres = size / error * np.sqrt(special.chdtri(freedom, _QUANTILES) / freedom)

    def excess(shift: float, share: float) -> float:
        return special.ndtr(shift - centres).mean() - share

    ends = centres.min() - 3, centres.max() + 3
    return [error * _find_root(partial(excess, share=share), *ends) for share in (0.025, 0.975)]


def _find_root(function: Callable[[float], float], negative: float, positive: float) -> float:
    """By bisection between two values at which it has these signs: scipy.optimize is slow to import."""
    for _ in range(50):
        middle = (negative + positive) / 2
        negative, positive = (middle, positive) if function(middle) < 0 else (negative, middle)
    return middle
