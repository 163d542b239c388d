"""Pictures of single cells, as measurements of each."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self
from zlib import crc32

import cv2
import numpy as np

from zoo.io.lazy import spread_evenly
from zoo.processing.descriptors.close_ups import choose_outlined_channel, take_close_ups
from zoo.processing.descriptors.measures import FAMILIES, LEVEL, measure_descriptors, name_descriptors
from zoo.processing.encoders.images import ImageEncoder
from zoo.processing.samples import Inputs

LARGEST_SIDE_PX = 96
CELLS_PER_CHUNK = 64
CELLS_TO_CHOOSE_ON = 48
VIEWS = 4
EMBEDDING = "embedding"


@dataclass
class DescriptorEncoder(ImageEncoder):
    """Outlines the cell in the middle of each picture, and measures it."""

    outlined_channel: int = field(default=0, kw_only=True)
    """From 0."""
    outlined_sign: int = field(default=1, kw_only=True)
    """1 if cells are brighter than their background in that channel, and -1 if darker."""
    measures_level: bool = field(default=True, kw_only=True)
    """Whether the descriptors include those that change with the gain."""
    free_axes: ClassVar[dict[int, str]] = {}

    @classmethod
    def suiting(cls, pixels: ImageEncoder, images: Inputs, size_px: int | None = None) -> Self:
        """Takes what ``pixels`` takes, and outlines the channel in which ``images`` are clearest."""
        side = size_px or min(max(pixels.field_px), LARGEST_SIDE_PX)
        settings: dict[str, Any] = asdict(pixels) | {"size_px": [side, side]}
        some = [images[place] for place in spread_evenly(np.arange(len(images)), CELLS_TO_CHOOSE_ON)]
        channel, sign = choose_outlined_channel(cls(**settings).resample(some))
        settings |= {"outlined_channel": channel, "outlined_sign": sign}
        return cls(**settings)

    @cached_property
    def channels(self) -> list[str]:
        return self._name_descriptors()

    @property
    def levels(self) -> list[int]:
        """The places of the descriptors that change with the gain."""
        return [place for place, name in enumerate(self.channels) if name.startswith(LEVEL)]

    @property
    def embedding(self) -> list[int]:
        """The places of those that a network gives."""
        return [place for place, name in enumerate(self.channels) if name.startswith(EMBEDDING)]

    def __call__(self, inputs: Inputs) -> np.ndarray:
        chunks = [inputs[start : start + CELLS_PER_CHUNK] for start in range(0, len(inputs), CELLS_PER_CHUNK)]
        return np.concatenate([self._measure(self.resample(chunk)) for chunk in chunks])

    def encode_views(self, inputs: Inputs) -> np.ndarray:
        """(cells, views, descriptors): each picture as it is, and then as it might be on another day."""
        views = []
        for start in range(0, len(inputs), CELLS_PER_CHUNK):
            fields = self.resample(inputs[start : start + CELLS_PER_CHUNK])
            spoilt = (np.stack([_spoil(field, view) for field in fields]) for view in range(1, VIEWS))
            views.append(np.stack([self._measure(view) for view in (fields, *spoilt)], axis=1))
        return np.concatenate(views)

    def resample(self, inputs: Inputs) -> np.ndarray:
        """The pictures at the size at which they are measured."""
        return super().__call__(inputs)

    def steps(self) -> str:
        return (
            "Crop or pad to {} x {} px, and resize to {} x {} px; ".format(*self.field_px, *self.size_px)
            + f"outline the {'bright' if self.outlined_sign > 0 else 'dark'} cell in the middle of channel "
            f"{self.outlined_channel + 1}, and measure {len(self.channels)} descriptors. That takes cytozoo: "
            "`zoo.load(CHECKPOINT).encoder(pictures)` gives them."
        )

    @property
    def _families(self) -> list[str]:
        return [family for family in FAMILIES if self.measures_level or family != LEVEL]

    def _name_descriptors(self) -> list[str]:
        blank = np.zeros((1, self.n_channels, 8, 8), np.float32)
        return name_descriptors(take_close_ups(blank, 0, 1), self._families)

    def _measure(self, fields: np.ndarray) -> np.ndarray:
        cells = take_close_ups(fields, self.outlined_channel, self.outlined_sign)
        return measure_descriptors(cells, self._families)


def _spoil(field: np.ndarray, view: int) -> np.ndarray:
    """Blurred, noisy or both, and turned. The draws follow the picture, not its place among the others."""
    rng = np.random.default_rng([view, crc32(field.tobytes())])
    field = np.ascontiguousarray(np.rot90(field, view, axes=(1, 2)))
    if view != 2:
        field = np.stack([cv2.GaussianBlur(plane, (5, 5), 0.5 + 0.1 * view) for plane in field])
    noise = (
        0.1
        * (view > 1)
        * field.std(axis=(1, 2), keepdims=True)
        * rng.standard_normal(field.shape, np.float32)
    )
    tint = rng.normal(0, 0.05, (len(field), 1, 1))
    return ((field + noise) * np.exp(tint - tint.mean())).astype(np.float32)
