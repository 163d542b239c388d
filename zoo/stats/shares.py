"""Class shares corrected for a classifier's errors: the adjusted count, or Rogan-Gladen estimator."""

import numpy as np

from zoo.stats.bootstrap import DRAWS, INTERVAL, interval

LARGEST_PERTURBATION = 0.75
"""Of the error rates, relative to their inverse. At 1, the matrix could be singular."""
WIDEST_USEFUL_INTERVAL = 0.9
FEWEST_POSSIBLE_DRAWS = 20


def corrected_shares(predicted_counts: np.ndarray, confusion: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each class's share of a sample with the classifier's errors undone, and its 95% interval.

    Both are NaN where the confusion matrix is too near singular, for its sampling error, to be inverted.

    Args:
        predicted_counts: how many of the sample were given each class.
        confusion: counts on test data, with a row for each true class.
    """
    rng, n_classes = np.random.default_rng(0), len(confusion)
    raw, rates = _normalise(predicted_counts), _normalise(confusion)
    drawn_raw, drawn_rates = (
        _normalise(rng.gamma(counts + 1 / n_classes, size=(DRAWS, *counts.shape)))
        for counts in (predicted_counts, confusion)
    )
    if not _is_invertible(rates, drawn_rates):
        return np.full(n_classes, np.nan), np.full((n_classes, 2), np.nan)
    shares, drawn = _undo_errors(raw, rates), _undo_errors(drawn_raw, drawn_rates)
    # A correction's expected square is the raw share's squared bias plus its own variance.
    if np.square(shares - raw).sum() < 2 * (drawn - drawn_raw).var(axis=0).sum():
        shares = raw
    limits = np.array(list(map(_find_limits, shares, drawn.T, drawn_raw.T)))
    return np.where(np.ptp(limits, axis=1) > WIDEST_USEFUL_INTERVAL, np.nan, shares), limits


def _find_limits(share: float, drawn: np.ndarray, drawn_raw: np.ndarray) -> list[float]:
    """Draws that were clipped to 0 or 1 contradict the counts, so they must not narrow the interval.

    If nearly all were, the model errs otherwise than on its test data, and the raw share may be the true one.
    """
    possible = drawn[(drawn > 0) & (drawn < 1)]
    if len(possible) < FEWEST_POSSIBLE_DRAWS:
        possible = drawn_raw
    limits = [*interval(share, drawn), *interval(share, possible)]
    return [min(limits), max(limits)]


def _is_invertible(rates: np.ndarray, drawn_rates: np.ndarray) -> bool:
    if np.linalg.matrix_rank(rates) < len(rates):
        return False
    perturbations = np.linalg.norm((drawn_rates - rates) @ np.linalg.inv(rates), 2, axis=(1, 2))
    return bool(np.quantile(perturbations, INTERVAL[1]) < LARGEST_PERTURBATION)


def _undo_errors(shares: np.ndarray, rates: np.ndarray) -> np.ndarray:
    return _normalise(np.linalg.solve(rates.swapaxes(-1, -2), shares[..., None])[..., 0].clip(min=0))


def _normalise(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(axis=-1, keepdims=True).clip(min=1e-12)
