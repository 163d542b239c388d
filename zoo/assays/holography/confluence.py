"""Detecting a confluent field, whose fitted background may be a layer of cells of unknown phase."""

import cv2
import numpy as np

from zoo.processing.phase.background import noise_rad

NO_BACKGROUND = "no clear background"
_SMOOTHING_UM = 3.0  # more than a speckle, and less than a cell
_ROUGHEST_RAD = 0.08
_PEAK_IN_ROUGHNESS = 12.0


def least_trusted_peak(flat: np.ndarray, noise: float, pixel_um: float) -> float:
    """The phase that a cell must reach for the background's unevenness not to matter; 0 if that is even.

    Args:
        flat: A frame's phase in radians, less its background.
        noise: The background's standard deviation, pixel by pixel.
        pixel_um: The width of a pixel.
    """
    if noise < _ROUGHEST_RAD:
        return 0.0
    roughness = noise_rad(cv2.blur(flat, (2 * round(_SMOOTHING_UM / pixel_um / 2) + 1,) * 2))
    return 0.0 if roughness < _ROUGHEST_RAD else _PEAK_IN_ROUGHNESS * roughness
