"""Whole fields of view, as one grey plane with bright objects."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from zoo.errors import UserError
from zoo.io.images import IMAGE_SUFFIXES, read_image
from zoo.processing.encoders.base import IMAGE_AXES, Encoder, number_samples
from zoo.processing.instances.intensity import Levels, compress, invert
from zoo.processing.samples import Inputs, Samples

_COLOUR_SAMPLES = (3, 4)


@dataclass
class GreyEncoder(Encoder):
    """Reads pictures of any size, each as one plane."""

    suffixes = tuple(IMAGE_SUFFIXES)
    free_axes = IMAGE_AXES

    @property
    def channels(self) -> list[str]:
        return ["grey"]

    def read(self, path: Path) -> Samples:
        return Samples([self.grey(read_image(path), path)], pl.DataFrame({"sample": [path.name]}))

    def from_memory(self, data: Any) -> Samples:
        images = [np.asarray(image) for image in (data if isinstance(data, list) else [data])]
        return number_samples([self.grey(channels_first(image), "The image") for image in images])

    def grey(self, image: np.ndarray, name: str | Path) -> np.ndarray:
        """The (Y, X) plane of a (C, Y, X) image."""
        return image[0] if len(image) == 1 else image.mean(axis=0, dtype=np.float32)


@dataclass
class PlaneEncoder(GreyEncoder):
    diameter_px: float | None = None
    """The size at which the network learnt its objects, or None if it learnt them unscaled."""
    object_px: float = 20.0
    """Their typical diameter in the training images."""
    channel: int | None = None
    """Counted from 1. None takes the mean of all channels."""
    dark_objects: bool = False
    budget_px: int = field(default=448**2, kw_only=True)

    def grey(self, image: np.ndarray, name: str | Path) -> np.ndarray:
        if len(image) == 1 or self.channel is None:
            return super().grey(image, name)
        if self.channel > len(image):
            raise UserError(f"{name} has {len(image)} channels, but the model reads channel {self.channel}.")
        return image[self.channel - 1]

    @property
    def polarity(self) -> int:
        """-1 if the objects are darker than their background, and else 1."""
        return -1 if self.dark_objects else 1

    def bright(self, image: np.ndarray) -> np.ndarray:
        """``image`` with its objects brighter than their background."""
        return invert(image) if self.dark_objects else image

    def __call__(self, inputs: Inputs) -> np.ndarray:
        planes = [self.bright(plane) for plane in inputs]
        return np.stack([compress(Levels.of(plane).normalise(plane)) for plane in planes])[:, None]

    def steps(self) -> str:
        plane = f"channel {self.channel}" if self.channel else "the mean of the channels"
        size = (
            f"resize so that objects are about {self.diameter_px:g} px across; " if self.diameter_px else ""
        )
        return (
            f"Take {plane}{', negated' if self.dark_objects else ''}; map the 2nd percentile to 0 and the "
            f"99.5th to 1 (a higher one if that is still background), ignoring glare; clip to -0.25..12; "
            f"{size}apply asinh(3 x) / 2."
        )


def channels_first(image: np.ndarray) -> np.ndarray:
    if image.size and image.dtype.kind in "buif":
        if image.ndim == 2:
            return image[None]
        if image.ndim == 3 and image.shape[-1] in (1, *_COLOUR_SAMPLES):
            return np.moveaxis(image[..., :3], -1, 0)
        if image.ndim == 3 and len(image) <= max(_COLOUR_SAMPLES):
            return image
    raise UserError(
        f"Expected an image of numbers, (height, width) or with up to 4 channels, but got {image.dtype} of "
        f"shape {image.shape}.",
        remedy="For a stack, use predict_planes.",
    )
