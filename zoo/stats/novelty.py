"""Out-of-distribution detection by the Mahalanobis distance of an embedding (Lee et al. 2018).

The covariance is that of probabilistic PCA, so it needs few samples, and a checkpoint holds none of them.
"""

import base64
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from zoo.io.lazy import spread_evenly

MOST_COMPONENTS, MOST_SAMPLES, FOLDS = 32, 1000, 4
ORDINARY_SHARE = 0.99
LEAST_VARIANCE = 1e-4
"""Of standardised embeddings. Below it, the rounding of float32 would flag samples."""


@dataclass(frozen=True)
class NoveltyDetector:
    """Flags the embeddings that lie further from the training samples than nearly all held-out ones."""

    centre: np.ndarray
    scale: np.ndarray
    axes: np.ndarray
    """(components, dimensions)"""
    variances: np.ndarray
    """Along each axis, and lastly in any other direction."""
    limit: float = np.inf

    @classmethod
    def fit(
        cls,
        train: np.ndarray,
        held_out: np.ndarray | None = None,
        groups: np.ndarray | None = None,
        share: float = ORDINARY_SHARE,
    ) -> Self:
        """Learn what is ordinary.

        Args:
            train: The training samples' embeddings, (samples, dimensions).
            held_out: Those of ordinary samples from other groups, if there are any.
            groups: A code for each training sample. Parts of them are held out in turn too, by group.
            share: Of the held-out samples, that lie within the limit.
        """
        kept = spread_evenly(np.arange(len(train)), MOST_SAMPLES)
        train, folds = train[kept], np.arange(len(kept)) % FOLDS
        if groups is not None and len(np.unique(groups[kept])) > 1:
            folds = np.unique_inverse(groups[kept]).inverse_indices % FOLDS
        detector = cls._fit_gaussian(train)
        parts = [folds == fold for fold in np.unique(folds)] if len(train) > 1 else []
        crossed = [cls._fit_gaussian(train[~part]).measure(train[part]) for part in parts]
        judged = [np.concatenate(crossed or [np.zeros(1)])]
        if held_out is not None and len(held_out):
            judged.append(detector.measure(held_out))
        return replace(detector, limit=max(float(np.quantile(own, share)) for own in judged))

    def measure(self, embeddings: np.ndarray) -> np.ndarray:
        """Each embedding's distance from the training samples."""
        scores = (embeddings - self.centre) / self.scale
        along = scores @ self.axes.T
        squares = np.c_[np.square(along), np.square(scores - along @ self.axes).sum(axis=1)]
        return np.sqrt(squares @ (1 / self.variances))

    def flag(self, embeddings: np.ndarray) -> np.ndarray:
        """A mask of those that are out of range."""
        return ~(self.measure(embeddings) <= self.limit)

    def to_json(self) -> dict[str, Any]:
        arrays = {name: _pack(values) for name, values in vars(self).items() if name != "limit"}
        return {"limit": self.limit, **arrays}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        arrays = {name: _unpack(text) for name, text in stored.items() if name != "limit"}
        arrays["axes"] = arrays["axes"].reshape(-1, len(arrays["centre"]))
        return cls(**arrays, limit=stored["limit"])

    @classmethod
    def _fit_gaussian(cls, embeddings: np.ndarray) -> Self:
        count, width = embeddings.shape
        centre, spreads = embeddings.mean(axis=0), embeddings.var(axis=0)
        # A unit that is nearly always silent must not flag a sample on its own.
        scale = np.sqrt(spreads + 0.1 * spreads.mean() + 1e-12)
        _, singular, axes = np.linalg.svd((embeddings - centre) / scale, full_matrices=False)
        variances, kept = singular**2 / count, min(MOST_COMPONENTS, count // 4, width - 1)
        rest = variances[kept:].sum() / (width - kept)
        return cls(centre, scale, axes[:kept], np.append(variances[:kept], rest).clip(LEAST_VARIANCE))


def _pack(values: np.ndarray) -> str:
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


def _unpack(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), "<f4")
