"""Outlier replacement in growth curves. Sizes are positive or NaN, at even steps along the last axis."""

import numpy as np

# In the logarithm of the size.
_SPIKE = 0.15
_FASTEST_STEP = 0.5


def despike_early(early: np.ndarray) -> np.ndarray:
    """Replaces spikes, and clips the jumps between scans taken while the cells were still aggregating."""
    early = _replace_spikes(early)
    points = early.shape[-1]
    middle = np.median(early, axis=-1, keepdims=True)
    reach = np.exp(_FASTEST_STEP * np.abs(np.arange(points) - (points - 1) / 2).clip(1))
    return early.clip(middle / reach, middle * reach)


def despike_later(early: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Replaces spikes in the training targets: a bubble in one scan of many wells is nothing to forecast."""
    return _replace_spikes(np.concatenate([early, later], axis=-1))[..., early.shape[-1] :]


def _replace_spikes(sizes: np.ndarray) -> np.ndarray:
    """Replaces outliers by Tukey's running median of three, or by extrapolation at an end. Trends stay."""
    if sizes.shape[-1] < 4:
        return sizes
    levels = np.log(sizes)
    smooth = levels.copy()
    smooth[..., 1:-1] = np.median([levels[..., :-2], levels[..., 1:-1], levels[..., 2:]], axis=0)
    mended = smooth.copy()
    for end, inwards in ((0, 1), (-1, -1)):
        near, far = smooth[..., end + inwards], smooth[..., end + 2 * inwards]
        smooth[..., end] = np.median([levels[..., end], near, 3 * near - 2 * far], axis=0)
        usual_step = np.median(np.diff(levels[..., ::inwards][..., 1:5]), axis=-1)
        mended[..., end] = near - usual_step
    return np.where((np.abs(levels - smooth) > _SPIKE) & np.isfinite(mended), np.exp(mended), sizes)
