"""Pictures of a well with one spheroid or a few, seen whole and then close up."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from zoo.processing.close_ups import standardise
from zoo.processing.encoders.planes import PlaneEncoder

_SAMPLED_PIXELS = 2**13


@dataclass
class WellEncoder(PlaneEncoder):
    """``channel`` None takes the bright-field picture, without any fluorescence laid over it."""

    dark_objects: bool = True

    def grey(self, image: np.ndarray, name: Any) -> np.ndarray:
        if len(image) == 1 or self.channel is not None:
            return super().grey(image, name)
        first, *others = (image[channel] for channel in bright_field_channels(image))
        # An overlay only adds light, so the darkest colour is free of it.
        darkest = np.array(first, order="C")
        for plane in others:
            np.minimum(darkest, plane, out=darkest)
        return darkest

    def __call__(self, inputs: Any) -> np.ndarray:
        return np.stack([standardise(plane) for plane in inputs])[:, None]

    def steps(self) -> str:
        plane = (
            f"channel {self.channel}" if self.channel else "the darkest colour of the bright-field picture"
        )
        return (
            f"Take {plane}; shrink the well to 176 px, or a window twice the spheroid's size to 128 px; "
            "subtract the median, and divide by half the span from the 0.1th to the 99.9th percentile."
        )


def bright_field_channels(image: np.ndarray) -> np.ndarray:
    """Those of a (C, Y, X) image with shadows: in fluorescence, nothing is far below its background."""
    step = max(1, int(np.sqrt(image[0].size / _SAMPLED_PIXELS)))
    ranked = np.sort(np.nan_to_num(image[:, ::step, ::step].reshape(len(image), -1).astype(np.float32)))
    shadows = ranked[:, ranked.shape[1] // 2] - ranked[:, ranked.shape[1] // 1000]
    return np.flatnonzero(shadows >= shadows.max() / 2)
