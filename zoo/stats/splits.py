"""Stratified splits that keep each group on one side. Labels and groups are integer codes."""

from typing import NamedTuple

import numpy as np

from zoo.errors import UserError

ATTEMPTS = 50


class Split(NamedTuple):
    """The samples of one fit, by position, and what the user should know of how they were drawn."""

    train: np.ndarray
    validation: np.ndarray = np.empty(0, np.int64)
    by_group: bool = True
    """Whether any further split of them keeps each group on one side."""
    notes: tuple[str, ...] = ()

    @property
    def seen(self) -> np.ndarray:
        """The training and validation samples together."""
        return np.union1d(self.train, self.validation)


def fewest_groups(labels: np.ndarray, groups: np.ndarray | None) -> int:
    """The number of groups in the class that has fewest. Without groups, each sample is its own."""
    members = labels if groups is None else labels[np.unique_all(_pairs(labels, groups)).indices]
    return int(np.unique_counts(members).counts.min())


def draw_folds(labels: np.ndarray, groups: np.ndarray | None, n_folds: int, seed: int) -> np.ndarray:
    """Each sample's fold. Unlike with StratifiedGroupKFold, every class is in fold 0 and in another."""
    rng = np.random.default_rng(seed)
    labels = np.unique_inverse(labels).inverse_indices
    if groups is None:
        return _deal_samples(labels, n_folds, rng)
    groups = np.unique_inverse(groups).inverse_indices
    counts = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(counts, (groups, labels), 1)
    for _ in range(ATTEMPTS):
        fold_of_group = _deal_groups(counts / counts.sum(axis=0), n_folds, rng)
        present = np.stack([counts[fold_of_group == fold].any(axis=0) for fold in range(n_folds)])
        if present[0].all() and present[1:].any(axis=0).all():
            return fold_of_group[groups]
    raise UserError("No split keeps the groups whole with every class on both sides. Use a finer data.group.")


def hold_out(labels: np.ndarray, groups: np.ndarray | None, share: float, seed: int) -> np.ndarray:
    """A mask of about ``share`` of the samples, with some of every class in it and some outside."""
    if groups is not None:
        return draw_folds(labels, groups, max(2, round(1 / share)), seed) == 0
    sizes = np.bincount(labels)
    taken = np.clip(np.round(share * sizes), 1, sizes - 1)
    return _deal_samples(labels, len(labels), np.random.default_rng(seed)) < taken[labels]


def balancing_weights(labels: np.ndarray, groups: np.ndarray | None, strength: float) -> np.ndarray:
    """Weights with a mean of 1. At strength 1 each class weighs the same, and so does each group in it."""
    if groups is None:
        shares = np.bincount(labels)[labels].astype(float)
    else:
        _, firsts, pair, sizes = np.unique_all(_pairs(labels, groups))
        shares = (sizes[pair] * np.bincount(labels[firsts])[labels]).astype(float)
    weights = shares**-strength
    return (weights / weights.mean()).astype(np.float32)


def _pairs(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A code for each class within each group."""
    return groups.astype(np.int64) * (labels.max(initial=0) + 1) + labels


def _deal_samples(labels: np.ndarray, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    folds = np.empty(len(labels), np.int64)
    for label in np.unique(labels):
        members = rng.permutation(np.flatnonzero(labels == label))
        folds[members] = np.arange(len(members)) % n_folds
    return folds


def _deal_groups(shares: np.ndarray, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Give each group, in random order, to the fold that has least of its classes."""
    held = np.zeros((n_folds, shares.shape[1]))
    folds = np.empty(len(shares), np.int64)
    for group in rng.permutation(len(shares)):
        folds[group] = np.argmin(held @ shares[group])
        held[folds[group]] += shares[group]
    return folds
