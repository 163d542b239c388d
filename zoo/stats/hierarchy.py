"""Deriving a tree of classes from data, voting over a cell's views, and scoring one node."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from zoo.stats.design.codes import level_means
from zoo.stats.embedding import standardise_features

Vote = Literal["mean", "majority"]
_SHRINKAGE = 0.1
_TIE_BREAK = 1e-4


def derive_tree(features: np.ndarray, labels: np.ndarray, classes: Sequence[str]) -> list[Any]:
    """Join the classes that are hardest to tell apart first, by Mahalanobis distance and average linkage."""
    from scipy.cluster.hierarchy import linkage

    values = standardise_features(features.astype(np.float64))
    members = [values[labels == label] for label in range(len(classes))]
    means = np.array([own.mean(axis=0) if len(own) else np.zeros(values.shape[1]) for own in members])
    residuals = [own - mean for own, mean in zip(members, means, strict=True)]
    within = np.mean([own.T @ own / max(1, len(own)) for own in residuals], axis=0)
    whitening = np.linalg.cholesky(np.linalg.inv(within + _SHRINKAGE * np.eye(len(within))))
    branches: list[Any] = list(classes)
    for first, second, _, _ in linkage(means @ whitening, "average").astype(int):
        branches.append(sorted([branches[first], branches[second]], key=str))
    return branches[-1]


def at_node(probabilities: np.ndarray, routes: np.ndarray) -> np.ndarray:
    """The probability of each child, given that a sample has reached their node."""
    below = probabilities @ routes.T + 1e-300
    return below / below.sum(axis=1, keepdims=True)


def vote(
    probabilities: np.ndarray, cells: np.ndarray, method: Vote, routes: Sequence[np.ndarray] = ()
) -> np.ndarray:
    """Each cell's probabilities from its views'. ``cells`` are integer codes from 0.

    A majority is counted at each node that ``routes`` describes, and the shares multiply along a path.
    """
    if method == "mean":
        return level_means(probabilities, cells)
    shares = np.ones((cells.max(initial=-1) + 1, probabilities.shape[1]))
    for node in routes or [np.eye(probabilities.shape[1])]:
        own = at_node(probabilities, node)
        ballots = np.eye(len(node))[own.argmax(axis=1)] * (1 - _TIE_BREAK) + _TIE_BREAK * own
        shares *= level_means(ballots, cells) @ node + (1 - node.sum(axis=0))
    return shares


def node_scores(truth: np.ndarray, probabilities: np.ndarray, children: Sequence[str]) -> dict[str, Any]:
    is_right = probabilities.argmax(axis=1) == truth
    recall = {name: float(is_right[truth == at].mean()) for at, name in enumerate(children) if at in truth}
    return {"samples": len(truth), "accuracy": float(is_right.mean()), "recall": recall}
