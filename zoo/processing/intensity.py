"""Brings any camera's grey values to one range, without inflating noise into objects."""

from dataclasses import dataclass

import cv2
import numpy as np

_SAMPLED_PIXELS = 2**16
_BRIGHT_PERCENTILES = (99.5, 99.95, 99.995)
_MIN_SPAN_IN_NOISE = 8.0
_NOISE_REACH_PX = 3


@dataclass(frozen=True)
class Levels:
    """The grey value of the background, and how far above it a bright object lies."""

    background: float
    span: float
    is_clear: bool = False
    """Whether anything stands out from the noise."""

    @classmethod
    def of(cls, image: np.ndarray) -> "Levels":
        """Measures an image or a stack of planes; large ones are sampled."""
        step = max(1, int(np.sqrt(image.size / _SAMPLED_PIXELS)))
        values = image[..., ::step, :-1:step].astype(np.float32)
        neighbours = image[..., ::step, 1::step].astype(np.float32)
        finite = np.isfinite(values) & np.isfinite(neighbours)
        if not finite.any():
            return cls(0.0, 1.0)
        values, neighbours = values[finite], neighbours[finite]
        noise = max(0.886 * float(np.abs(values - neighbours).mean()), _smoothed_noise(image, step))
        least_span = _MIN_SPAN_IN_NOISE * noise
        # The darker of two neighbours ignores hot pixels.
        ranked = np.sort(np.minimum(values, neighbours))
        background, middle, *bright = (
            float(ranked[int(percent / 100 * len(ranked))]) for percent in (2, 50, *_BRIGHT_PERCENTILES)
        )
        # In a sparse image the usual percentile is still background, so climb until it is not.
        top = next((level for level in bright if level - middle > least_span), bright[0])
        return cls(background, max(top - background, least_span) or 1.0, top - middle > least_span)

    def normalise(self, image: np.ndarray) -> np.ndarray:
        """Background becomes 0 and a bright object 1. Missing values count as background."""
        scaled = (image.astype(np.float32, order="C") - self.background) / self.span
        return np.nan_to_num(scaled, copy=False, posinf=0, neginf=0)


def _smoothed_noise(image: np.ndarray, step: int) -> float:
    """After denoising or enlarging, neighbours share their noise. The larger steps may be edges."""
    near, far = image[..., ::step, :-_NOISE_REACH_PX:step], image[..., ::step, _NOISE_REACH_PX::step]
    steps = np.abs(near.astype(np.float32) - far)
    smaller = np.sort(steps[np.isfinite(steps)])[: steps.size // 2]
    return 2 * float(smaller.mean()) if len(smaller) else 0.0


def compress(normalised: np.ndarray) -> np.ndarray:
    """The network's input: dim and glaring objects of one image end up within reach of each other."""
    return np.arcsinh(3 * normalised) / 2


def resize(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resamples a plane to (height, width), averaging when it shrinks."""
    shrinks = shape[0] * shape[1] < image.size
    return cv2.resize(image, shape[::-1], interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
