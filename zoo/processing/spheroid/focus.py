"""Defocus estimation at the boundary of a round object."""

import math

import cv2
import numpy as np

from zoo.processing.instances.intensity import resize

_RADIUS_PX = 48  # to which the object is downsampled
_FINE_PX, _COARSE_PX = 1.0, 3.0
_BAND_PX = 31
_STEEPEST = 0.99
_EDGE_REACH = 0.4  # of the radius
_SEARCH_PX = 176
_SHADOW_DEPTHS = (0.25, 0.5, 0.75)  # from the background to the darkest pixel
_SMALLEST_SHADOW = 0.003  # of the picture's area
_ROUND_SHADOW = 0.6  # area over that of the enclosing circle
_FAINTEST_SHADOW_IN_NOISE = 15


def find_shadow(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """A small view of a grey picture, and the mask of the largest round, dark patch that lies wholly in it.

    That is all that is left of a spheroid far out of focus.
    """
    scale = min(1.0, _SEARCH_PX / math.sqrt(plane.size))
    view = resize(plane.astype(np.float32), tuple(max(1, round(side * scale)) for side in plane.shape))
    background = float(np.median(view))
    depth, noise = background - view.min(), np.median(np.abs(view - cv2.blur(view, (3, 3))))
    if not depth > _FAINTEST_SHADOW_IN_NOISE * noise:
        return None
    shadows = [
        outline
        for share in _SHADOW_DEPTHS
        for outline in cv2.findContours(
            (view < background - share * depth).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
        )[0]
        if _is_whole_disc(outline, view.shape)
    ]
    if not shadows:
        return None
    mask = np.zeros(view.shape, np.uint8)
    cv2.drawContours(mask, [max(shadows, key=cv2.contourArea)], 0, (1,), cv2.FILLED)
    return view, mask.view(bool)


def _is_whole_disc(outline: np.ndarray, shape: tuple[int, ...]) -> bool:
    area = -cv2.contourArea(outline, oriented=True)  # a hole's is below 0
    round_area = _ROUND_SHADOW * math.pi * cv2.minEnclosingCircle(outline)[1] ** 2
    least = max(_SMALLEST_SHADOW * math.prod(shape), round_area)
    return bool(area > least and outline.min() > 0 and (outline < np.subtract(shape[::-1], 1)).all())


def measure_edge_blur(image: np.ndarray, inside: np.ndarray) -> float:
    """The sigma in pixels of the Gaussian blur on the edges near a mask's outline.

    It follows from the ratio of gradient magnitudes after two Gaussian re-blurs (Zhuo and Sim 2011).

    Args:
        image: A grey plane.
        inside: The object's mask, of the same shape.
    """
    view, mask, scale = _downsample_object(image, inside)
    near = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, np.ones((_BAND_PX, _BAND_PX), np.uint8)) > 0
    if not near.any():
        return 0.0
    fine, coarse = (_measure_gradient(view, near, sigma) for sigma in (_FINE_PX, _COARSE_PX))
    if fine <= coarse:
        return math.inf
    variance = ((coarse * _COARSE_PX) ** 2 - (fine * _FINE_PX) ** 2) / (fine**2 - coarse**2)
    return math.sqrt(max(variance, 0)) / scale


def measure_edge_offset(image: np.ndarray, inside: np.ndarray) -> float:
    """How far the steepest point of the radial profile lies outside the mask ``inside``, in radii."""
    view, mask, _ = _downsample_object(image, inside)
    if not 0 < mask.sum() < mask.size:
        return 0.0
    radius = math.sqrt(mask.sum() / math.pi)
    outward, inward = (cv2.distanceTransform(side, cv2.DIST_L2, 5) for side in (1 - mask, mask))
    distance = np.where(mask, 0.5 - inward, outward - 0.5) / radius
    near, places = np.abs(distance) < _EDGE_REACH, np.linspace(-_EDGE_REACH, _EDGE_REACH, 41)
    weights = np.exp(-0.5 * ((distance[near] - places[:, None]) / max(0.03, 0.6 / radius)) ** 2) + 1e-9
    profile = weights @ view[near] / weights.sum(axis=1)
    polarity = np.sign(profile[-1] - profile[: len(profile) // 2 + 1].mean())
    return float(places[(polarity * np.gradient(profile)).argmax()])


def _downsample_object(image: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The plane and the mask at a radius of at most ``_RADIUS_PX``, and their scale."""
    scale = min(1.0, _RADIUS_PX / math.sqrt(np.count_nonzero(inside) / math.pi))
    shape = tuple(max(1, round(side * scale)) for side in image.shape)
    view = resize(np.nan_to_num(image.astype(np.float32)), shape)
    return view, cv2.resize(inside.view(np.uint8), shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT), scale


def _measure_gradient(view: np.ndarray, near: np.ndarray, sigma_px: float) -> float:
    smooth = cv2.GaussianBlur(view, (0, 0), sigma_px)
    slopes = np.hypot(cv2.Sobel(smooth, -1, 1, 0)[near], cv2.Sobel(smooth, -1, 0, 1)[near])
    rank = int(_STEEPEST * len(slopes))
    return float(np.partition(slopes, rank)[rank])
