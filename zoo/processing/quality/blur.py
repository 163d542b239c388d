"""Defocus from the ratio of gradient magnitudes after two Gaussian re-blurs (Zhuo and Sim 2011)."""

import math
from collections.abc import Callable

import cv2
import numpy as np

_FINE_PX, _COARSE_PX = 1.0, 3.0


def estimate_blur(view: np.ndarray, near: np.ndarray, summarise: Callable[[np.ndarray], float]) -> float:
    """The sigma in pixels of the Gaussian blur on some edges.

    Args:
        view: A grey plane of float32.
        near: The mask of the pixels on those edges.
        summarise: From their gradient magnitudes to that of a typical edge.
    """
    if not near.any():
        return 0.0
    fine, coarse = (float(summarise(_measure_slopes(view, near, sigma))) for sigma in (_FINE_PX, _COARSE_PX))
    if fine <= coarse:
        return math.inf
    return math.sqrt(max(((coarse * _COARSE_PX) ** 2 - (fine * _FINE_PX) ** 2) / (fine**2 - coarse**2), 0))


def _measure_slopes(view: np.ndarray, near: np.ndarray, sigma_px: float) -> np.ndarray:
    smooth = cv2.GaussianBlur(view, (0, 0), sigma_px)
    return np.hypot(cv2.Sobel(smooth, -1, 1, 0)[near], cv2.Sobel(smooth, -1, 0, 1)[near])
