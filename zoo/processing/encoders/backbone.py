"""Pictures of cells, as a network that learnt from photographs takes them."""

from dataclasses import dataclass

import numpy as np

from zoo.processing.encoders.images import NARROWEST_CELL_PX, ImageEncoder, border_level
from zoo.processing.samples import Inputs


@dataclass
class BackboneEncoder(ImageEncoder):
    """Each picture is scaled by itself, so its vector depends on no other. 0 channels means any number."""

    def fault(self, image: np.ndarray) -> str | None:
        if image.ndim != 3 or self.n_channels not in (0, len(image)):
            return (
                f"has the shape {image.shape}, but most pictures have {self.n_channels or 'some'} channel(s)"
            )
        return None if np.isfinite(image).all() else "has pixels that are NaN or infinite"

    def __call__(self, inputs: Inputs) -> np.ndarray:
        planes = np.stack([fit_to_square(image, self.size_px[0]) for image in inputs])
        planes -= planes.mean(axis=(2, 3), keepdims=True)
        return planes / (planes.std(axis=(2, 3), keepdims=True) + np.float32(1e-20))

    def steps(self) -> str:
        return f"Pad to a square, resize to {self.size_px[0]} px, and standardise each channel."

    def _channels_first(self, image: np.ndarray) -> np.ndarray:
        if image.ndim == 3 and image.shape[2] < NARROWEST_CELL_PX <= min(image.shape[:2]):
            return np.moveaxis(image, -1, 0)
        return image[None] if image.ndim == 2 else image


def fit_to_square(image: np.ndarray, side: int) -> np.ndarray:
    """(channels, side, side), padded with the level of its border."""
    import cv2

    height, width = image.shape[1:]
    longest = max(height, width)
    square = np.full((len(image), longest, longest), border_level(image), np.float32)
    top, left = (longest - height) // 2, (longest - width) // 2
    square[:, top : top + height, left : left + width] = image
    method = cv2.INTER_AREA if longest > side else cv2.INTER_LINEAR
    return np.stack([cv2.resize(plane, (side, side), interpolation=method) for plane in square])
