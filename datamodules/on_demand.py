"""Samples are held in memory while they are few, and otherwise read as they are needed."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from zoo.errors import UserError
from zoo.io.lazy import LazyArrays, fingerprint
from zoo.processing.encoders.base import Encoder
from zoo.processing.samples import Inputs
from zoo.progress import progress

_ENCODED_AT_ONCE = 256


@dataclass(frozen=True)
class Reading:
    """What one pass over some arrays found. One that cannot be read has a reason, and the shape ()."""

    arrays: Inputs
    shapes: list[tuple[int, ...]]
    are_finite: np.ndarray
    reasons: pl.Series

    def find_faults(self, fault: Callable[[np.ndarray], str | None]) -> pl.Series:
        """The ``reasons``, or else each array's ``fault``. One on disk stands for all that are like it."""
        is_held, found = isinstance(self.arrays, list), dict[Any, str | None]()
        reasons = self.reasons.to_list()
        for place, likeness in enumerate(zip(self.shapes, self.are_finite, strict=True)):
            if reasons[place] is None:
                if is_held or likeness not in found:
                    found[likeness] = fault(self.arrays[place])
                reasons[place] = found[likeness]
        return pl.Series(reasons, dtype=pl.String)


def read_each(
    read: Callable[[int], np.ndarray],
    count: int,
    most_bytes: int,
    reasons: pl.Series | None = None,
) -> Reading:
    """If none can be read, the first one's error is raised.

    Args:
        read: Gives the array at a place, or raises UserError. Workers need it to be picklable.
        count: How many there are.
        most_bytes: Beyond these, none is held.
        reasons: Why some are not to be read at all.
    """
    whys: list[Any] = [None] * count if reasons is None else reasons.to_list()
    held: list[Any] = [None] * count
    shapes, distinct = [tuple[int, ...]()] * count, dict[tuple[int, ...], tuple[int, ...]]()
    are_finite, fingerprints, size = np.ones(count, bool), np.zeros(count, "<u8"), 0
    for place in progress(range(count), "Reading", unit="images"):
        try:
            array = None if whys[place] else read(place)
        except UserError as error:
            array, whys[place] = None, str(error)
        if array is None:
            continue
        shapes[place] = distinct.setdefault(array.shape, array.shape)
        are_finite[place], fingerprints[place] = np.isfinite(array).all(), fingerprint(array)
        if (size := size + array.nbytes) <= most_bytes:
            held[place] = array
        else:
            held.clear()
    if all(whys):
        raise UserError(whys[0])
    arrays = held or LazyArrays(read, np.arange(count), fingerprints)
    return Reading(arrays, shapes, are_finite, pl.Series(whys, dtype=pl.String))


class EncodedOnDemand:
    """Stands for the array of all encoded samples, of which it gives those at an array of positions."""

    def __init__(self, inputs: Inputs, encoder: Encoder) -> None:
        self._inputs, self._encoder = inputs, encoder
        self.shape = (len(inputs), *encoder([inputs[0]]).shape[1:])
        self.nbytes = math.prod(self.shape) * np.float32().nbytes

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, positions: np.ndarray) -> np.ndarray:
        encoded = np.empty((len(positions), *self.shape[1:]), np.float32)
        for start in range(0, len(positions), _ENCODED_AT_ONCE):
            part = slice(start, start + _ENCODED_AT_ONCE)
            encoded[part] = self._encoder([self._inputs[position] for position in positions[part]])
        return encoded

    def load(self) -> np.ndarray:
        return self[np.arange(len(self))]
