"""The eight rotations and reflections of an image, as test-time augmentation uses them."""

from dataclasses import dataclass

import numpy as np

from zoo.processing.instances.flow_targets import FLOW_X, FLOW_Y


@dataclass(frozen=True)
class Orientation:
    """Mirrors the last two axes, then swaps them."""

    flip_y: bool = False
    flip_x: bool = False
    swap: bool = False

    @classmethod
    def upright(cls, image: np.ndarray) -> "Orientation":
        """The turn that brings an image's centre of brightness into one fixed octant.

        All eight turns of an image become the same array, so they give the same objects.
        """
        finite = np.isfinite(image) if image.dtype.kind == "f" else True
        moments = []
        for axis in (image.ndim - 2, image.ndim - 1):
            others = tuple(other for other in range(image.ndim) if other != axis)
            profile = image.sum(others, np.float64, where=finite)
            moments.append((profile - profile[::-1]) @ np.arange(len(profile)))
        down, right = moments
        return cls(down > 0, right > 0, abs(right) > abs(down))

    def apply(self, array: np.ndarray) -> np.ndarray:
        """A view: writing to it writes to `array`."""
        mirrored = self._mirror(array)
        return mirrored.swapaxes(-1, -2) if self.swap else mirrored

    def restore_fields(self, fields: np.ndarray) -> np.ndarray:
        """Takes the fields of a turned image back, with their flows turned too."""
        restored = self._mirror(fields.swapaxes(-1, -2) if self.swap else fields).copy()
        if self.swap:
            restored[[FLOW_Y, FLOW_X]] = restored[[FLOW_X, FLOW_Y]]
        restored[FLOW_Y] *= -1 if self.flip_y else 1
        restored[FLOW_X] *= -1 if self.flip_x else 1
        return restored

    def _mirror(self, array: np.ndarray) -> np.ndarray:
        return array[..., :: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]


# Ordered so that the first two, and the first four, differ as much as they can.
TTA_ORIENTATIONS = tuple(
    Orientation(*map(bool, bits))
    for bits in ((0, 0, 0), (1, 1, 1), (1, 0, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (1, 1, 0), (0, 0, 1))
)
