"""Arrays that stay on disk until they are asked for."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

HELD_BYTES = 300_000_000
"""Training holds so much of its samples in memory. More are read as they are needed."""


class LazyArrays(Sequence[np.ndarray]):
    """A number gives an array. A slice, or an array of positions, gives another lazy sequence.

    Args:
        read: Gives the array at one of the ``places``. Workers need it to be picklable.
        places: What ``read`` is called with, for each item.
        fingerprints: Each item's ``fingerprint``, so that none has to be read for it.
    """

    def __init__(
        self, read: Callable[[int], np.ndarray], places: np.ndarray, fingerprints: np.ndarray | None = None
    ) -> None:
        self.read, self.places, self.fingerprints = read, places, fingerprints

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int | np.integer):
            return self.read(int(self.places[index]))
        fingerprints = None if self.fingerprints is None else self.fingerprints[index]
        return LazyArrays(self.read, self.places[index], fingerprints)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.read(int(place)) for place in self.places)


def chain_lazily(parts: Sequence[Any]) -> LazyArrays:
    """The items of several sequences, one after the other."""
    starts = np.cumsum([0, *map(len, parts)])

    def read(place: int) -> np.ndarray:
        part = int(np.searchsorted(starts, place, "right")) - 1
        return parts[part][place - starts[part]]

    return LazyArrays(read, np.arange(starts[-1]))


def fingerprint(raw: np.ndarray) -> int:
    """A 64-bit hash of an array's values."""
    digest = hashlib.blake2b(np.ascontiguousarray(raw, np.float32).tobytes(), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def spread_evenly(positions: np.ndarray, most: int) -> np.ndarray:
    """At most so many of ``positions``, from their whole length."""
    if len(positions) <= most:
        return positions
    return positions[np.linspace(0, len(positions) - 1, most).astype(np.int64)]
