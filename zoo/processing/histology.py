"""Colour pictures of stained sections: their recognition, and colour deconvolution."""

import numpy as np

STAINS = ("haematoxylin", "eosin", "DAB")
# The optical densities of each in red, green and blue (Ruifrok and Johnston 2001).
_STAIN_VECTORS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]], np.float32)
_SAMPLED_PIXELS = 2**14
_LIGHTEST_SHARE = 0.02
_BLACK = 0.04  # of white: padding, a scale bar, or the dark outside the eyepiece's field
_LEAST_TYPICAL_LIGHT = 0.4
_MOST_TINT = 0.55
_LEAST_ABSORBED = 0.15
_LEAST_CHROMA = 0.06


def is_stained_section(rgb: np.ndarray) -> bool:
    """Whether a (3, ..., Y, X) colour picture shows dyes that absorb on a light background.

    In fluorescence the colour lies in the bright parts, and a grey picture has one colour throughout.
    """
    pixels = _sample_pixels(rgb)
    white = _estimate_white(pixels)
    if white.min() <= (1 - _MOST_TINT) * white.max():
        return False
    brightness = pixels.max(axis=0) / white.max()
    if np.quantile(brightness, 0.6) < _LEAST_TYPICAL_LIGHT:
        return False
    transmitted = pixels / white[:, None]
    is_dyed = (transmitted.min(axis=0) < 1 - _LEAST_ABSORBED) & (brightness > _BLACK)
    if not is_dyed.any():
        return False
    dyed = transmitted[:, is_dyed]
    is_coloured = np.median(_measure_chroma(dyed)) > _LEAST_CHROMA
    gains_colour = np.median(_measure_chroma(pixels[:, is_dyed])) > _measure_chroma(white) / 2
    # Every nuclear dye absorbs red. The negative of a blue fluorescence picture does not.
    return bool(is_coloured and gains_colour and np.quantile(dyed[0], 0.1) < 1 - _LEAST_ABSORBED)


def separate_stains(rgb: np.ndarray) -> np.ndarray:
    """The optical density of each of ``STAINS``, relative to the lightest parts of a (3, ...) picture."""
    white = _estimate_white(_sample_pixels(rgb))
    densities = np.divide(rgb.reshape(3, -1), white[:, None], dtype=np.float32)
    np.log10(densities.clip(min=1 / 255, out=densities), out=densities)
    return (-np.linalg.inv(_STAIN_VECTORS).T @ densities).reshape(rgb.shape)


def _sample_pixels(rgb: np.ndarray) -> np.ndarray:
    step = max(1, int(np.sqrt(rgb[0].size / _SAMPLED_PIXELS)))
    return np.nan_to_num(rgb[..., ::step, ::step].reshape(3, -1).astype(np.float32))


def _estimate_white(pixels: np.ndarray) -> np.ndarray:
    light = pixels.sum(axis=0)
    return np.asarray(np.median(pixels[:, light >= np.quantile(light, 1 - _LIGHTEST_SHARE)], axis=1))


def _measure_chroma(colours: np.ndarray) -> np.ndarray:
    return np.asarray(np.ptp(colours, axis=0) / colours.max(axis=0))
