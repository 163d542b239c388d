"""A regression's errors, with intervals that respect groups."""

from typing import Any

import numpy as np

from zoo.stats.bootstrap import DRAWS, MOST_GROUPS, interval, pick_groups

COVERAGE = 0.95


def regression_scores(
    truth: np.ndarray, estimates: np.ndarray, trivial: np.ndarray, groups: np.ndarray | None
) -> dict[str, Any]:
    """R², MAE and RMSE, with 95% confidence intervals by hierarchical bootstrap.

    Args:
        truth: Each sample's label.
        estimates: The model's.
        trivial: Those of the baseline, which knows nothing of a sample.
        groups: Each sample's group, as codes from 0.
    """
    blocks, draws = _resample_blocks(np.zeros(len(truth), np.int64) if groups is None else groups, truth)
    sums, trivial_sums = (_sum_errors(truth, own, blocks, draws.shape[1]) for own in (estimates, trivial))
    values, resampled = errors_from_sums(sums.sum(axis=1)), errors_from_sums(sums @ draws.T)
    # R² is undefined for one label, and says nothing where most draws hold just one.
    names = [
        name for name in values if np.isfinite(values[name]) and np.isfinite(resampled[name]).mean() > 0.5
    ]
    baseline = errors_from_sums(trivial_sums.sum(axis=1))
    return {
        "samples": len(truth),
        **{name: float(values[name]) if name in names else None for name in values},
        "intervals": {name: interval(values[name], resampled[name]) for name in names},
        "baseline": {name: float(baseline[name]) for name in names},
        "margin_95": conformal_margin(estimates - truth),
    }


def conformal_margin(errors: np.ndarray) -> float | None:
    """The error that 95% of new samples stay within (split conformal prediction); None from under 19."""
    rank = int(np.ceil(COVERAGE * (len(errors) + 1)))
    return float(np.sort(np.abs(errors))[rank - 1]) if rank <= len(errors) else None


def error_terms(truth: np.ndarray, estimates: np.ndarray) -> list[np.ndarray]:
    """What ``errors_from_sums`` needs summed over the samples."""
    error, centred = estimates - truth, truth - truth.mean()
    return [np.ones_like(error), np.abs(error), error**2, centred, centred**2]


def errors_from_sums(sums: np.ndarray) -> dict[str, np.ndarray]:
    count, absolute, squared, total, total_of_squares = sums
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = total_of_squares - total**2 / count
        # A draw of one group may hold a single label, and then has no R².
        spread = np.where(spread > 1e-9 * total_of_squares, spread, np.nan)
        return {"mae": absolute / count, "rmse": np.sqrt(squared / count), "r2": 1 - squared / spread}


def _sum_errors(truth: np.ndarray, estimates: np.ndarray, blocks: np.ndarray, n_blocks: int) -> np.ndarray:
    return np.stack([np.bincount(blocks, term, n_blocks) for term in error_terms(truth, estimates)])


def _resample_blocks(groups: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's block, and each draw's weight for each block: of its group, times its own."""
    rng = np.random.default_rng(0)
    groups = np.unique_inverse(groups).inverse_indices % MOST_GROUPS
    n_groups = groups.max() + 1
    per_group = MOST_GROUPS // n_groups
    turns = np.empty(len(truth), np.int64)
    turns[np.lexsort((rng.random(len(truth)), groups))] = np.arange(len(truth)) % per_group
    picks = pick_groups(np.ones((n_groups, 1)), rng).repeat(per_group, axis=1)
    own = rng.exponential(size=(DRAWS, n_groups * per_group)) if per_group > 1 else 1
    return groups * per_group + turns, picks * own
