"""Temperature scaling of class probabilities, and the expected calibration error (Guo et al. 2017)."""

import numpy as np

BINS = 10
FLOOR = 1e-30
TEMPERATURES = np.geomspace(1 / 8, 8, 169)
PRIOR_SD = 0.5
"""Of the temperature's logarithm. A few samples that are all right would otherwise make a model certain."""


def apply_temperature(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    """Soften (samples, classes) probabilities, or sharpen them below 1. No prediction changes."""
    powers = (probabilities.astype(np.float64).clip(min=FLOOR)) ** (1 / temperature)
    return powers / powers.sum(axis=1, keepdims=True)


def fit_temperature(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """The most probable temperature, from predictions for samples that the model has not learnt from.

    Args:
        probabilities: (samples, classes).
        truth: Each sample's class, as an integer.
    """
    rows = np.arange(len(truth))
    losses = [-np.log(apply_temperature(probabilities, value)[rows, truth]).sum() for value in TEMPERATURES]
    return round(float(TEMPERATURES[np.argmin(losses + (np.log(TEMPERATURES) / PRIOR_SD) ** 2 / 2)]), 3)


def bin_confidences(probabilities: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, ...]:
    """The samples, mean confidence and accuracy in each tenth of the confidence that has samples."""
    confidence, is_right = probabilities.max(axis=1), probabilities.argmax(axis=1) == truth
    bins = _assign_bins(confidence)
    sizes = np.bincount(bins)
    return sizes, np.bincount(bins, confidence) / sizes, np.bincount(bins, is_right) / sizes


def calibration_error(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over the bins of ``bin_confidences``."""
    sizes, confidence, accuracy = bin_confidences(probabilities, truth)
    return float(np.average(np.abs(confidence - accuracy), weights=sizes))


def chance_calibration_error(probabilities: np.ndarray) -> float:
    """The ``calibration_error`` that so few samples give on average, from exact probabilities."""
    confidence = probabilities.max(axis=1).clip(max=1)
    variances = np.bincount(_assign_bins(confidence), confidence * (1 - confidence))
    return float(np.sqrt(2 / np.pi * variances).sum() / len(confidence))


def _assign_bins(confidence: np.ndarray) -> np.ndarray:
    return np.unique_inverse(np.minimum(confidence * BINS // 1, BINS - 1)).inverse_indices
