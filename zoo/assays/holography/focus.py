"""Autofocus: angular spectrum propagation to the plane where the amplitude's Tamura coefficient is least."""

import numpy as np
from scipy import fft

from zoo.io.image_formats.optics import Optics

_COARSE_STEP_UM = 2.0
_FINER = 4
_PADDING = 1.25
# A real cell is thick, so a range of planes is about as sharp. The recorded one wins among them.
_NEAR_UM, _WORTHWHILE_NEAR, _WORTHWHILE_FAR = 3.5, 0.92, 0.98
_HANDICAP_PER_UM = 0.005


def refocus(
    wave: np.ndarray, region: np.ndarray, spacing_um: float, optics: Optics, range_um: float
) -> tuple[np.ndarray, float | None]:
    """The complex field in the plane with the least Tamura coefficient over ``region``, and the defocus.

    The background's field must be about 1. If no focus lies within the range, the field stays as it is;
    the distance is then infinite if it grows sharper beyond, and else None.
    """
    assert optics.wavelength_nm is not None
    assert optics.medium_index is not None
    height, width = wave.shape
    padded = [fft.next_fast_len(int(_PADDING * side)) for side in wave.shape]
    spectrum = fft.fft2(wave - 1, padded)
    ky, kx = (2 * np.pi * fft.fftfreq(side, spacing_um) for side in padded)
    k = 2000 * np.pi * optics.medium_index / optics.wavelength_nm
    delay = (np.sqrt((k**2 - ky[:, None] ** 2 - kx**2).clip(0)) - k).astype(np.float32)

    def transfer(distance_um: float) -> np.ndarray:
        angle = delay * np.float32(distance_um)
        return np.cos(angle) + 1j * np.sin(angle)

    def scan_focus(start_um: float, step_um: float, count: int) -> np.ndarray:
        current, step, spreads = spectrum * transfer(start_um), transfer(step_um), np.empty(count)
        for at in range(count):
            amplitude = np.abs(fft.ifft2(current)[:height, :width][region] + 1)
            spreads[at] = amplitude @ amplitude * len(amplitude) / amplitude.sum() ** 2 - 1
            current *= step
        return np.sqrt(spreads.clip(0))  # sd over mean: the square of Tamura's coefficient

    reach = int(np.ceil(range_um / _COARSE_STEP_UM))
    coarse = scan_focus(-reach * _COARSE_STEP_UM, _COARSE_STEP_UM, 2 * reach + 1)
    handicap = 1 + _HANDICAP_PER_UM * _COARSE_STEP_UM * abs(np.arange(-reach, reach + 1))
    best = int(np.argmin(coarse * handicap))
    if best in (0, 2 * reach):
        return wave, np.inf if coarse[best] < _WORTHWHILE_NEAR * coarse[reach] else None
    start_um, step_um = (best - reach - 1) * _COARSE_STEP_UM, _COARSE_STEP_UM / _FINER
    fine = scan_focus(start_um, step_um, 2 * _FINER + 1)
    best = int(fine[1:-1].argmin()) + 1
    is_near = abs(start_um + step_um * best) <= _NEAR_UM
    if fine[best] >= (_WORTHWHILE_NEAR if is_near else _WORTHWHILE_FAR) * coarse[reach]:
        return wave, 0.0
    before, least, after = fine[best - 1 : best + 2] ** 2
    vertex = np.clip((before - after) / (2 * (before + after - 2 * least) + 1e-12), -1, 1)
    distance_um = start_um + step_um * (best + vertex)
    return fft.ifft2(spectrum * transfer(distance_um))[:height, :width] + 1, -float(distance_um)
