"""The size and intensity normalisation of the crops that the spheroid U-Net trains and predicts on."""

import numpy as np

CLOSE_UP_PX = 128


def standardise(view: np.ndarray) -> np.ndarray:
    """Robust normalisation: the median becomes 0, and the 0.1th and 99.9th percentiles lie 2 apart."""
    ranked = np.sort(view, axis=None)
    darkest, middle, brightest = ranked[[view.size // 1000, view.size // 2, -1 - view.size // 1000]].tolist()
    return ((view.astype(np.float32) - middle) * (2 / (brightest - darkest or 1))).clip(-3, 3)
