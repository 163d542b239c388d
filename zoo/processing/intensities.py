"""Which of a picture's channels are normalised, and which keep a level that is the measurement."""

from typing import Literal

import numpy as np

from zoo.processing.appearance import describe_shapes
from zoo.processing.encoders.images import border_level
from zoo.stats.splits import balancing_weights, fewest_groups

Intensity = Literal["relative", "above_background", "absolute"]
CHANNEL_GAIN = 0.15
"""The logarithm of the gain by which one relative channel may drift from the others."""
PHASE_PEAK_RAD = (1.5, 50)
FOLDS = 10


def find_phase_channels(images: np.ndarray) -> np.ndarray:
    """A mask of the channels that look like phase maps: a few radians, on a background of about zero."""
    peaks = images.max(axis=(2, 3))
    is_flat = np.median(np.abs(border_level(images)[..., 0, 0]), axis=0) < 0.25 * np.median(peaks, axis=0)
    return is_flat & (PHASE_PEAK_RAD[0] < peaks.max(axis=0)) & (peaks.max(axis=0) < PHASE_PEAK_RAD[1])


def probe_intensities(images: np.ndarray, labels: np.ndarray, groups: np.ndarray | None) -> list[Intensity]:
    """Keep a channel's level if a linear probe tells the classes apart much better with it than without.

    Args:
        images: (samples, channels, height, width), as they are in their files.
        labels: Their classes, as integers.
        groups: What the probe's cross-validation keeps together.
    """
    backgrounds = border_level(images)
    signals = images - backgrounds
    contrasts = np.log(np.sqrt(np.square(signals).mean(axis=(2, 3))).clip(min=1e-6))
    drifted = contrasts + np.random.default_rng(0).uniform(-CHANNEL_GAIN, CHANNEL_GAIN, contrasts.shape)
    known = np.hstack([describe_shapes(images), drifted - drifted.mean(axis=1, keepdims=True)])
    folds = np.arange(len(labels)) % FOLDS
    if groups is not None and fewest_groups(labels, groups) > 1:
        folds = np.unique_inverse(groups).inverse_indices % FOLDS
    weights = balancing_weights(labels, None, 1) / len(labels)
    chosen: list[Intensity] = ["relative"] * images.shape[1]
    is_right = _cross_validate(known, labels, folds)
    # A background that goes with the class is more often a day's lamp than a marker, so it must do more.
    trials: list[tuple[Intensity, np.ndarray, float]] = [
        ("above_background", contrasts, 0.25),
        ("absolute", backgrounds[..., 0, 0], 0.6),
    ]
    for way, levels, least_share in trials:
        for _ in chosen:
            outcomes = [_cross_validate(np.c_[known, level], labels, folds) for level in levels.T]
            best = int(np.argmax(np.array(outcomes) @ weights))
            gains = weights * (outcomes[best].astype(int) - is_right)
            at_stake = weights @ ~is_right if way == "above_background" else 1 - 1 / len(np.unique(labels))
            if gains.sum() <= max(0.04, 2 * np.linalg.norm(gains), least_share * at_stake):
                break
            chosen[best], known, is_right = way, np.c_[known, levels[:, best]], outcomes[best]
    return chosen


def _cross_validate(features: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Whether a regularised linear discriminant that has not seen a sample's fold gets the sample right."""
    scores = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-9)
    is_right = np.zeros(len(labels), bool)
    for fold in np.unique(folds):
        train, test = scores[folds != fold], scores[folds == fold]
        classes, places = np.unique_inverse(labels[folds != fold])
        means = np.array([train[places == place].mean(axis=0) for place in range(len(classes))])
        residuals = train - means[places]
        scatter = residuals.T @ residuals + (1 + 0.01 * len(train)) * np.eye(train.shape[1])
        axes = np.linalg.solve(scatter, means.T)
        verdicts = classes[(test @ axes - (means.T * axes).sum(axis=0) / 2).argmax(axis=1)]
        is_right[folds == fold] = verdicts == labels[folds == fold]
    return is_right
