"""Labelled objects, laid out so that a feature is computed for all of them at once."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage

from zoo.processing.measurements.regions import renumber_labels

Features = dict[str, np.ndarray]
"""A value for each object, by CellProfiler's name."""
PAD = 3
"""Pixels of padding, so that no step from a pixel leaves the array."""
OUTSIDE = -1


class Objects:
    """The pixels of some objects, sorted by object. Arrays of one value a pixel keep that order.

    Args:
        labels: (Y, X) or (Z, Y, X), with 0 for background.
        ids: The sorted labels of the objects. Any others are only their neighbours.
        z_step_px: The distance between planes.
    """

    def __init__(self, labels: np.ndarray, ids: np.ndarray, z_step_px: float = 1.0) -> None:
        regions = renumber_labels(labels, ids)[1]
        order = np.argsort(regions.owner.astype(np.min_scalar_type(len(ids))), kind="stable")
        self.count, self.ndim, self.sizes = len(ids), labels.ndim, regions.sizes()
        self.owner, self._source = regions.owner[order], regions.index[order]
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.spacing = np.array([z_step_px, 1, 1][-labels.ndim :])
        self.positions = np.array(np.unravel_index(self._source, labels.shape))
        self.padded = np.pad(labels.astype(np.int32), PAD, constant_values=OUTSIDE)
        self.index = np.ravel_multi_index(tuple(self.positions + PAD), self.padded.shape)
        self.label = ids.astype(np.int32)[self.owner]

    def read(self, image: np.ndarray) -> np.ndarray:
        return image.take(self._source).astype(np.float64)

    def sum(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts, axis=-1, dtype=np.float64)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.sum(values) / self.sizes

    def max(self, values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values, self.starts)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Each object's value, for each of its pixels."""
        return np.repeat(values, self.sizes, axis=-1)

    def sort(self, values: np.ndarray) -> np.ndarray:
        """Sorts the values within each object."""
        ranked = values.copy()
        for start, stop in zip(self.starts.tolist(), (self.starts + self.sizes).tolist(), strict=True):
            ranked[start:stop].sort()
        return ranked

    def median(self, values: np.ndarray) -> np.ndarray:
        ranked = self.sort(values)
        return (ranked[self.starts + (self.sizes - 1) // 2] + ranked[self.starts + self.sizes // 2]) / 2

    def offset(self, step: Sequence[int]) -> int:
        """How far a step moves `index`."""
        return int(np.dot(step, self.padded.strides)) // self.padded.itemsize

    def look(self, step: Sequence[int], among: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The label one step away from each pixel."""
        return self.padded.take(self.index[among] + self.offset(step))

    def list_steps(self, most_axes: int) -> list[tuple[int, ...]]:
        """The steps to the neighbouring pixels that differ along no more than so many axes."""
        steps = itertools.product((-1, 0, 1), repeat=self.ndim)
        return [step for step in steps if 0 < np.count_nonzero(step) <= most_axes]

    def crop_masks(self) -> Iterator[np.ndarray]:
        """Each object's mask in its box, with a margin of one pixel."""
        for first, last, label in zip(*self.boxes, self.label[self.starts], strict=True):
            yield self.padded[tuple(map(slice, first + PAD - 1, last + PAD + 2))] == label

    @cached_property
    def boxes(self) -> tuple[np.ndarray, ...]:
        """Each object's first and last position."""
        return tuple(end.reduceat(self.positions, self.starts, axis=1).T for end in (np.minimum, np.maximum))

    @cached_property
    def centres(self) -> np.ndarray:
        return self.mean(self.positions)

    @cached_property
    def depths(self) -> np.ndarray:
        """Each pixel's distance from the nearest one that is not its object's."""
        return np.concatenate([self.measure_depths(mask)[mask] for mask in self.crop_masks()])

    def measure_depths(self, mask: np.ndarray) -> np.ndarray:
        if self.ndim == 3:
            return ndimage.distance_transform_edt(mask, self.spacing)
        rough = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        return np.sqrt(np.rint(np.square(rough, dtype=np.float64)))  # so that equal distances tie
