"""Foci in nuclei: blob detection in scale space, by the eigenvalues of the Hessian (Lindeberg 1998).

A focus curves downwards in every direction, which neither the nucleus's edge nor a fibre does. Chromatin
does too, but it has as many holes as peaks, so the holes tell how high a peak it can make.
"""

import itertools
from dataclasses import dataclass

import cv2
import numpy as np

from zoo.processing.measurements.regions import Regions

SCALES_PX = (1.0, 2.0, 4.0)
LARGEST_SCALE = 0.11  # of a nucleus's diameter
NOISE_LIMIT = 4.4  # in standard deviations
TEXTURE_LIMIT = 15.0  # in root mean squares of the holes' depth
FAINTEST, SURE = 0.45, 1.0
"""A peak's height over the nucleoplasm, as a share of that: never a focus, and never mere texture."""
_RESPONSE_TO_HEIGHT = 4.0  # for a Gaussian spot at its own scale
_DOME = 10.0  # a nucleus is itself a blob, whose response falls with the square of its radius
_AXIAL_ELONGATION = 1.5
_SAMPLED_PIXELS = 2**13


@dataclass(frozen=True)
class _Scale:
    sigma_px: float
    response: np.ndarray
    """Of each pixel of the nuclei: the lesser downward curvature, normalised for scale."""
    candidates: np.ndarray
    """Those of the pixels that may be the centre of a focus."""
    is_measured: np.ndarray
    """Of each nucleus."""


def measure_foci(
    stack: np.ndarray,
    nuclei: Regions,
    background: np.ndarray,
    diameters_px: np.ndarray,
    z_step_px: float,
) -> np.ndarray:
    """Count each nucleus's foci, and sum their light above its nucleoplasm.

    Args:
        stack: (Z, Y, X) float32.
        nuclei: Their pixels, in the stack's order.
        background: That of each nucleus.
        diameters_px: Of each nucleus. The typical one limits a focus's size.
        z_step_px: The distance between planes.

    Returns:
        (2, nuclei): the number of foci, and their integrated intensity.
    """
    nuclei = nuclei.select(_is_interior(nuclei.index, stack.shape))
    values = stack.take(nuclei.index)
    nucleoplasm = nuclei.median(values)
    level = np.maximum(nucleoplasm - background, 0) / _RESPONSE_TO_HEIGHT
    noise = estimate_noise(stack, nuclei)
    scales = [
        _filter_scale(stack, nuclei, sigma, z_step_px, noise, level, diameters_px)
        for sigma in SCALES_PX
        if sigma <= max(SCALES_PX[0], LARGEST_SCALE * np.median(diameters_px))
    ]
    is_taken, is_lit = np.zeros((2, *stack.shape), np.uint8)
    counts = np.zeros(nuclei.count)
    for scale, coarser in itertools.zip_longest(scales, scales[1:]):
        peaks = _find_peaks(scale, nuclei, stack.shape)
        if coarser:  # or else noise would break a large focus into several
            peaks = peaks[scale.response[peaks] >= 0.8 * coarser.response[peaks]]
        is_taken |= is_lit  # a cluster of small foci is no large one
        found = nuclei.select(peaks)
        found = found.select(~_is_hot_pixel(stack, found.index, nucleoplasm[found.owner]))
        for index, owner in zip(found.index.tolist(), found.owner.tolist(), strict=True):
            if not is_taken.flat[index]:
                counts[owner] += 1
                _draw_spot(is_taken, index, 2 * scale.sigma_px, z_step_px)
                _draw_spot(is_lit, index, 4 * scale.sigma_px, z_step_px)
    light = nuclei.sum((values - nucleoplasm[nuclei.owner]) * is_lit.take(nuclei.index))
    return np.where(scales[0].is_measured, [counts, light], np.nan)


def estimate_noise(stack: np.ndarray, regions: Regions) -> np.ndarray:
    """The standard deviation of a pixel in each region (Immerkaer 1996)."""
    rows = [_subtract_neighbours(stack, regions.index + step * stack.shape[2], 1) for step in (-1, 0, 1)]
    residuals = np.abs(rows[0] - 2 * rows[1] + rows[2])
    is_known = np.isfinite(residuals)
    return regions.select(is_known).mean(residuals[is_known]) * np.sqrt(np.pi / 2) / 6


def _filter_scale(
    stack: np.ndarray,
    nuclei: Regions,
    sigma: float,
    z_step_px: float,
    noise: np.ndarray,
    level: np.ndarray,
    diameters_px: np.ndarray,
) -> _Scale:
    smooth, gain = _smooth(stack, sigma, z_step_px)
    mean, spread = _measure_curvature(smooth, nuclei.index, sigma)
    dome = _DOME * (2 * sigma / diameters_px) ** 2 * level
    holes = np.sqrt(nuclei.mean(np.fmax(dome[nuclei.owner] / 2 - mean - spread, 0) ** 2))
    # Compression and denoising correlate the noise, so it is also measured at this scale, between the nuclei.
    sample = np.linspace(0, stack.size - 1, _SAMPLED_PIXELS).astype(int)
    sample = sample[np.searchsorted(nuclei.index, sample) == np.searchsorted(nuclei.index, sample, "right")]
    anywhere = np.abs(_measure_curvature(smooth, sample, sigma)[0])
    anywhere = anywhere[np.isfinite(anywhere)]
    noise = np.maximum(gain * noise, 1.48 * np.median(anywhere) if len(anywhere) else 0)
    texture = np.maximum(np.minimum(TEXTURE_LIMIT * holes, SURE * level), FAINTEST * level + dome)
    rounding = 1e-5 * sigma**2 * nuclei.mean(np.nan_to_num(np.abs(smooth.take(nuclei.index))))
    response, limit = mean - spread, np.maximum(NOISE_LIMIT * noise + rounding, texture)
    (high,) = np.nonzero(response > limit[nuclei.owner])
    is_summit = _is_summit(smooth, nuclei.index[high], response[high], sigma)
    return _Scale(sigma, response, high[is_summit], np.isfinite(limit))


def _is_summit(smooth: np.ndarray, index: np.ndarray, response: np.ndarray, sigma: float) -> np.ndarray:
    """The tip of a nucleus curves as a focus does, and so does the flank of a spot outside it."""
    steps = np.array([[1], [smooth.shape[2]], [-1], [-smooth.shape[2]]])
    beside = smooth.take(index + steps)
    slope = np.hypot(*(beside[:2] - beside[2:])) / 2
    is_highest = (np.subtract(*_measure_curvature(smooth, index + steps, sigma)) <= response).all(axis=0)
    return is_highest & (sigma**2 * slope < (sigma + 0.5) * response)


def _smooth(stack: np.ndarray, sigma: float, z_step_px: float) -> tuple[np.ndarray, float]:
    """The smoothed stack, and how much of a pixel's noise is left in its mean curvature."""
    smooth = np.empty_like(stack)
    for plane, out in zip(stack, smooth, strict=True):
        cv2.GaussianBlur(plane, (0, 0), sigma, out)
    kernel = cv2.getGaussianKernel(2 * round(4 * sigma) + 1, sigma)
    gain = sigma**2 / 2 * np.linalg.norm(cv2.Laplacian(kernel @ kernel.T, -1))
    if len(stack) > 1 and (reach := int(3 * sigma / z_step_px)):
        axial = cv2.getGaussianKernel(2 * reach + 1, sigma / z_step_px)
        smooth = cv2.filter2D(smooth.reshape(len(stack), -1), -1, axial, borderType=cv2.BORDER_REFLECT)
        gain *= np.linalg.norm(axial)
    return smooth.reshape(stack.shape), float(gain)


def _measure_curvature(smooth: np.ndarray, index: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the two principal downward curvatures in the plane, and half their difference."""
    width = smooth.shape[2]
    xx, yy, rising, falling = (
        _subtract_neighbours(smooth, index, step) for step in (1, width, width - 1, width + 1)
    )
    return sigma**2 / 2 * (xx + yy), sigma**2 / 2 * np.sqrt((xx - yy) ** 2 + (rising - falling) ** 2 / 4)


def _subtract_neighbours(stack: np.ndarray, index: np.ndarray, step: int) -> np.ndarray:
    before, here, after = (stack.take(index + shift, mode="clip") for shift in (-step, 0, step))
    return 2 * here - before - after


def _find_peaks(scale: _Scale, nuclei: Regions, shape: tuple[int, ...]) -> np.ndarray:
    """Which of the nuclei's pixels are local maxima above the limit, the strongest first."""
    high = scale.candidates
    index, response = nuclei.index[high], scale.response[high]
    is_peak = np.ones(len(high), bool)
    for z, y, x in itertools.product((-1, 0, 1) if shape[0] > 1 else (0,), (-1, 0, 1), (-1, 0, 1)):
        beside = index + (z * shape[1] + y) * shape[2] + x
        place = np.searchsorted(index, beside).clip(max=len(high) - 1)
        is_peak &= (index[place] != beside) | (response[place] <= response)
    return high[is_peak][np.argsort(-response[is_peak], kind="stable")]


def _is_hot_pixel(stack: np.ndarray, index: np.ndarray, nucleoplasm: np.ndarray) -> np.ndarray:
    """No lens makes a spot so sharp that the four nearest pixels see next to none of it."""
    drop = (_subtract_neighbours(stack, index, 1) + _subtract_neighbours(stack, index, stack.shape[2])) / 4
    height = stack.take(index) - nucleoplasm
    return (height > 0) & (drop > 0.85 * height)


def _is_interior(index: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    is_interior = np.zeros(shape[1:], bool)
    is_interior[1:-1, 1:-1] = True
    return is_interior.take(index % is_interior.size)


def _draw_spot(mask: np.ndarray, index: int, radius_px: float, z_step_px: float) -> None:
    z, within = divmod(index, mask[0].size)
    y, x = divmod(within, mask.shape[2])
    reach = max(1, round(_AXIAL_ELONGATION * radius_px / z_step_px))
    for plane in mask[max(0, z - reach) : z + reach + 1]:
        cv2.circle(plane, (x, y), round(radius_px), 1, cv2.FILLED)
