"""The tilt and curvature that the optics add, fitted to the pixels between the cells."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.polynomial.legendre import legvander

_SAMPLES = 40  # along each side
_RIM = 3
_BESIDE = np.ones((3, 3), np.uint8)
_SUREST_SHARE = 0.35
_LEAST_TOLERANCE_RAD = 0.08
# A polynomial swings freely under a cell, so the wider the largest gap, the lower the order.
_ORDER_BY_GAP = ((0.09, 6), (0.14, 4))


def flatten(phase: np.ndarray) -> np.ndarray:
    """``phase`` less its background. Cells may have either sign, and missing pixels stay missing."""
    rows, columns = (_sampled(side) for side in phase.shape)
    values = phase[rows[:, None], columns].astype(np.float64)
    known = np.isfinite(values)
    if known.sum() < _SAMPLES:
        return phase
    values[~known] = 0

    def fit(order: int, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        design = _design(phase.shape, order)
        used = design[chosen.ravel()]
        weights = np.linalg.solve(used.T @ used + 1e-6 * np.eye(used.shape[1]), values[chosen] @ used)
        return weights, values - (design @ weights).reshape(values.shape)

    # The rim is where even a tight crop has background.
    order, rim = 2, known.copy()
    rim[_RIM:-_RIM, _RIM:-_RIM] = False
    rim = chosen = rim if rim.sum() > _SAMPLES else known
    for among in (rim, rim, rim, rim, known):
        weights, residual = fit(order, chosen)
        level, reach = _densest(residual[among])
        chosen = among & (np.abs(residual - level) <= 2 * reach)
    for turn in range(5):
        weights, residual = fit(order, chosen)
        tolerance = max(4.5 * _middle(np.abs(residual[chosen])), _LEAST_TOLERANCE_RAD)
        # A cell's faint edge lies beside its bright middle.
        clear = known & (cv2.erode((np.abs(residual) < tolerance).view(np.uint8), _BESIDE) > 0)
        chosen = clear if clear.sum() > _SAMPLES else chosen
        if turn in (1, 2):
            order = max(order, _order_for(chosen))
    weights, residual = fit(order, chosen)
    if order == 2:  # curvature that the noise could explain is better left than guessed at
        plane, left = fit(1, chosen)
        if left[chosen].var() < 2 * residual[chosen].var():
            order, weights = 1, plane
    terms = np.zeros((order + 1, order + 1), np.float32)
    terms[_degrees(order)] = weights
    down, across = (_legendre(side, order) for side in phase.shape)
    return phase - down @ terms @ across.T


def noise_rad(flat: np.ndarray) -> float:
    """The background's standard deviation, from its lower half, which holds no cells."""
    sampled = flat[_sampled(flat.shape[0])[:, None], _sampled(flat.shape[1])]
    below = sampled[sampled < 0]
    return -1.48 * float(_middle(below)) if len(below) else 0.0


def _order_for(background: np.ndarray) -> int:
    gaps = cv2.copyMakeBorder((~background).view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    widest = cv2.distanceTransform(gaps, cv2.DIST_L2, 3).max() / _SAMPLES
    return next((order for gap, order in _ORDER_BY_GAP if widest < gap), 2)


def _densest(values: np.ndarray) -> tuple[float, float]:
    """The middle and half the width of the narrowest range that holds a good share of ``values``."""
    ranked = np.sort(values)
    count = int(_SUREST_SHARE * len(ranked))
    widths = ranked[count:] - ranked[: len(ranked) - count]
    first = widths.argmin()
    return ranked[first] + widths[first] / 2, widths[first] / 2 + 1e-9


def _middle(values: np.ndarray) -> float:
    return np.partition(values, len(values) // 2)[len(values) // 2]


@lru_cache(maxsize=64)
def _sampled(side: int) -> np.ndarray:
    return ((np.arange(_SAMPLES) + 1) * side / (_SAMPLES + 1)).astype(int)


@lru_cache(maxsize=64)
def _legendre(side: int, order: int) -> np.ndarray:
    return legvander(np.linspace(-1, 1, side), order).astype(np.float32)


@lru_cache
def _degrees(order: int) -> tuple[np.ndarray, ...]:
    return np.nonzero(np.add.outer(range(order + 1), range(order + 1)) <= order)


@lru_cache(maxsize=64)
def _design(shape: tuple[int, int], order: int) -> np.ndarray:
    down, across = (
        _legendre(side, order)[_sampled(side)][:, degrees]
        for side, degrees in zip(shape, _degrees(order), strict=True)
    )
    return (down[:, None] * across).reshape(_SAMPLES**2, -1).astype(np.float64)
