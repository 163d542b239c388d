"""Plain descriptors of a cell's picture. No gain or offset changes them."""

import numpy as np

from zoo.processing.encoders.images import border_level

RINGS, LAGS_PX = 6, (2, 3, 5, 8)


def describe_shapes(images: np.ndarray) -> np.ndarray:
    """(samples, descriptors): radial profiles and autocorrelations, which white noise does not shift."""
    signals = images - border_level(images)
    power = np.maximum(_covary(signals, signals, 1), 0.05 * _covary(signals, signals)) + 1e-12
    profiles = _average_rings(signals) / np.sqrt(power)[..., None]
    textures = np.stack([_covary(signals, signals, lag) / power for lag in LAGS_PX], axis=2)
    return np.concatenate([profiles, textures], axis=2).reshape(len(images), -1)


def describe_appearance(images: np.ndarray) -> np.ndarray:
    """``describe_shapes``, with the histogram's skew and tails, the fine detail and the channels' likeness.

    A network learns to overlook what does not tell its classes apart, so its embedding lacks much of this.
    """
    images = np.ascontiguousarray(images)  # in other layouts, float32 sums lose the digits that arctanh needs
    centred = images - images.mean(axis=(2, 3), keepdims=True)
    scores = centred / (np.sqrt(_covary(centred, centred))[..., None, None] + 1e-12)
    squares = np.square(scores)
    detail = np.square(np.diff(scores, axis=2))[..., 1:] + np.square(np.diff(scores, axis=3))[:, :, 1:]
    parts = [
        describe_shapes(images),
        np.arcsinh(_covary(squares, scores)),
        np.log1p(_covary(squares, squares)) / 2,
        np.arctanh(0.999 * _covary(scores, np.roll(scores, 1, axis=1)).clip(-1, 1)) / 2,
        np.log(_average_rings(detail) + 1e-2).reshape(len(images), -1) / 4,
    ]
    return np.hstack(parts)


def _covary(first: np.ndarray, second: np.ndarray, lag: int = 0) -> np.ndarray:
    """(samples, channels): the mean product of pixels that lie ``lag`` apart, along either axis."""
    pairs = [(first, second)]
    if lag:
        pairs = [(first[..., lag:], second[..., :-lag]), (first[:, :, lag:], second[:, :, :-lag])]
    return sum(np.einsum("ncyx,ncyx->nc", *pair) for pair in pairs) / (len(pairs) * first[0, 0].size)


def _average_rings(planes: np.ndarray) -> np.ndarray:
    """(samples, channels, rings)"""
    radii = np.hypot(*np.meshgrid(*(np.linspace(-1, 1, side) for side in planes.shape[2:]), indexing="ij"))
    rings = np.equal.outer((radii.ravel() * RINGS).astype(int), np.arange(RINGS)).astype(np.float32)
    return planes.reshape(*planes.shape[:2], -1) @ (rings / rings.sum(axis=0).clip(min=1))
