"""What a classifier does for a rare population: enrichment, yield and precision."""

from typing import Any

import numpy as np

from zoo.stats.bootstrap import interval
from zoo.stats.classification import draw_pick_rates

CURVE_POINTS = 60


def enrichment(true_rate: Any, false_rate: Any, prevalence: float) -> Any:
    """The target's share among the picked cells, over its share before."""
    return true_rate / (prevalence * true_rate + (1 - prevalence) * false_rate)


def _seen_rate(false_rate: Any, others: int) -> Any:
    """No error among a hundred cells does not promise none among a million, so it counts as half of one."""
    return np.maximum(false_rate, 0.5 / others)


def rare_scores(
    is_target: np.ndarray,
    probability: np.ndarray,
    is_picked: np.ndarray,
    prevalence: float,
    groups: np.ndarray | None = None,
) -> dict[str, Any]:
    """At the classifier's own decision, with intervals, and at thresholds along the whole ROC curve."""
    sides = [is_picked[is_target], is_picked[~is_target]]
    rates = [side.mean() for side in sides]
    false_rates, true_rates = draw_pick_rates(is_target, is_picked, groups)
    gain = enrichment(rates[0], _seen_rate(rates[1], len(sides[1])), prevalence)
    limits = interval(gain, enrichment(true_rates, false_rates, prevalence))
    return {
        "yield": float(rates[0]),
        "false_positive_rate": float(rates[1]),
        "enrichment": float(gain),
        "enrichment_interval": limits,
        "precision": float(prevalence * gain),
        "precision_interval": [prevalence * limit for limit in limits],
        "others": len(sides[1]),
        "curve": _curve(is_target, probability, prevalence),
    }


def rates_above(is_target: np.ndarray, probability: np.ndarray, thresholds: np.ndarray) -> list[np.ndarray]:
    """The true and the false positive rate at each threshold: the ROC curve."""
    sides = np.sort(probability[is_target]), np.sort(probability[~is_target])
    return [1 - np.searchsorted(side, thresholds) / len(side) for side in sides]


def _curve(is_target: np.ndarray, probability: np.ndarray, prevalence: float) -> dict[str, list[float]]:
    own, others = np.sort(probability[is_target]), np.sort(probability[~is_target])
    # Even steps in yield, and steps that crowd where false positives are few, since those decide.
    by_yield = own[np.linspace(0, len(own) - 1, CURVE_POINTS // 2).astype(int)]
    by_errors = others[len(others) - np.geomspace(1, len(others), CURVE_POINTS // 2).round().astype(int)]
    last_flawless = own[own > others[-1]][:1]
    thresholds = np.unique(np.concatenate([by_yield, by_errors, last_flawless]))[::-1]
    true_rate, false_rate = rates_above(is_target, probability, thresholds)
    gains = enrichment(true_rate, _seen_rate(false_rate, len(others)), prevalence)
    # Past the last false positive, the test cannot tell what a stricter threshold gains.
    gains[false_rate == 0] = gains[false_rate == 0].max(initial=0)
    return {
        "threshold": thresholds.tolist(),
        "yield": true_rate.tolist(),
        "false_positive_rate": false_rate.tolist(),
        "enrichment": gains.tolist(),
    }
