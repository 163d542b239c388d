"""Whether embeddings follow batches or biology: variance explained and neighbours, against permutations."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from zoo.stats.design.codes import cross

PERMUTATIONS = 199
NEIGHBOURS = 10


@dataclass(frozen=True)
class GroupingEffect:
    """Of one way to group the cells. By chance means with the groups shuffled."""

    variance_explained: float
    variance_by_chance: float
    p_value: float
    neighbours_alike: float
    """The share of each cell's nearest neighbours that are in its group."""
    neighbours_by_chance: float

    @property
    def excess(self) -> float:
        return self.variance_explained - self.variance_by_chance


def measure_batch_effect(
    scores: np.ndarray, batches: np.ndarray, biology: np.ndarray, seed: int
) -> GroupingEffect:
    """What batches explain within each class. Batches are shuffled within it. Groups are integer codes."""
    between_classes = _explain_variance(scores, biology)
    return _permute(
        scores,
        batches,
        lambda rng: _shuffle_within(batches, biology, rng),
        lambda codes: _explain_variance(scores, cross(biology, codes)) - between_classes,
        seed,
    )


def measure_biology(
    scores: np.ndarray, biology: np.ndarray, batches: np.ndarray, seed: int
) -> GroupingEffect:
    """What classes explain. They are shuffled within batches, or between batches that hold one class each."""
    _, firsts, batches, _ = np.unique_all(batches)
    is_nested = (biology[firsts][batches] == biology).all()

    def shuffle(rng: np.random.Generator) -> np.ndarray:
        return (
            rng.permutation(biology[firsts])[batches] if is_nested else _shuffle_within(biology, batches, rng)
        )

    return _permute(scores, biology, shuffle, lambda codes: _explain_variance(scores, codes), seed)


def _permute(
    scores: np.ndarray,
    codes: np.ndarray,
    shuffle: Callable[[np.random.Generator], np.ndarray],
    explain: Callable[[np.ndarray], float],
    seed: int,
) -> GroupingEffect:
    from sklearn.neighbors import NearestNeighbors

    rng = np.random.default_rng(seed)
    neighbours = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(codes) - 1)).fit(scores).kneighbors()[1]
    draws = [codes, *(shuffle(rng) for _ in range(PERMUTATIONS))]
    explained = np.array([explain(draw) for draw in draws])
    alike = np.array([(draw[neighbours] == draw[:, None]).mean() for draw in draws])
    p_value = (explained >= explained[0] - 1e-9).mean()
    return GroupingEffect(
        *map(float, (explained[0], explained[1:].mean(), p_value, alike[0], alike[1:].mean()))
    )


def _explain_variance(scores: np.ndarray, codes: np.ndarray) -> float:
    """R squared, as in PERMANOVA (Anderson 2001) with Euclidean distances."""
    centred = scores - scores.mean(axis=0, dtype=np.float64)
    sums = csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))) @ centred
    return float(((sums**2).sum(axis=1) / np.bincount(codes).clip(1)).sum() / ((centred**2).sum() or 1))


def _shuffle_within(codes: np.ndarray, strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    shuffled = np.empty_like(codes)
    shuffled[np.argsort(strata, kind="stable")] = codes[np.argsort(strata + rng.random(len(codes)))]
    return shuffled
