"""Raw samples, as they pass from a reader to training, scoring and prediction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from zoo.io.lazy import LazyArrays, chain_lazily, fingerprint

Inputs = np.ndarray | Sequence[np.ndarray]
"""One raw array for each sample: a list of them, or the rows of a matrix."""


@dataclass(frozen=True)
class Samples:
    """Raw samples, before any preprocessing, with what is known of each.

    Args:
        inputs: One raw array for each sample: a list of them, or the rows of a matrix.
        info: A row for each sample. It may hold ``sample`` (a unique name), ``file``, ``label``, ``group``,
            ``subset`` (where the data bring their own test set) and ``reason`` (why it cannot be used).
        targets: The ground truth, where that is more than a label.
        notes: What the user should know of the data.

    Examples:
        >>> info = pl.DataFrame({"sample": ["a", "b"], "label": ["live", "dead"]})
        >>> samples = Samples(np.ones((2, 3), np.float32), info)
    """

    inputs: Inputs
    info: pl.DataFrame
    targets: Inputs | None = None
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        return self.info.height

    def take(self, positions: np.ndarray) -> "Samples":
        """The samples at ``positions``, which may also be a mask."""
        positions = np.arange(len(self))[positions]
        targets = None if self.targets is None else _take(self.targets, positions)
        return Samples(_take(self.inputs, positions), self.info[positions], targets, self.notes)

    def with_info(self, info: pl.DataFrame) -> "Samples":
        """The same samples, with another ``info``."""
        return Samples(self.inputs, info, self.targets, self.notes)

    @property
    def usable(self) -> np.ndarray:
        """A mask of the samples that have no ``reason``."""
        return self.info["reason"].is_null().to_numpy() if "reason" in self.info else np.ones(len(self), bool)

    @property
    def ground_truth(self) -> Inputs:
        """``targets``, for code that cannot do without them."""
        assert self.targets is not None
        return self.targets

    @property
    def pairs(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each input with its ground truth."""
        return zip(self.inputs, self.ground_truth, strict=True)

    def fingerprints(self) -> np.ndarray:
        """A hash of each input, by which a checkpoint recognises its training data without holding it."""
        if isinstance(self.inputs, LazyArrays) and self.inputs.fingerprints is not None:
            return self.inputs.fingerprints
        return np.fromiter(map(fingerprint, self.inputs), "<u8")

    def order_by_content(self) -> np.ndarray:
        """The samples' positions, in an order that depends on neither their names nor their own order."""
        return self.fingerprints().argsort(kind="stable")


def concatenate(parts: Sequence[Samples]) -> Samples:
    if len(parts) == 1:  # which may be too large to read at once
        return parts[0]
    if all(isinstance(part.inputs, np.ndarray) for part in parts):
        inputs: Inputs = np.concatenate([part.inputs for part in parts])
    elif any(isinstance(part.inputs, LazyArrays) for part in parts):
        inputs = chain_lazily([part.inputs for part in parts])
    else:
        inputs = [raw for part in parts for raw in part.inputs]
    info = pl.concat([part.info for part in parts], how="diagonal_relaxed")
    return Samples(inputs, info, notes=[note for part in parts for note in part.notes])


def _take(items: Inputs, positions: np.ndarray) -> Inputs:
    if isinstance(items, np.ndarray | LazyArrays):
        return items[positions]
    return [items[position] for position in positions]
