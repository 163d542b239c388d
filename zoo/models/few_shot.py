"""A classifier for few labelled cells and many descriptors.

Regularised linear discriminant analysis (Friedman 1989) and kernel ridge regression vote. Both trust each
descriptor as far as it parts the classes by itself, which is about all that few cells can tell. A frozen
network's embedding, if there is one, votes through a discriminant of its own.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin

from zoo.stats.embedding import squared_distances
from zoo.stats.splits import balancing_weights, draw_folds, fewest_groups

SATURATION_SD = 2.0
MOST_DESCRIPTORS, MOST_LANDMARKS = 512, 400
KERNEL_GAMMA, KERNEL_RIDGE = 0.4, 0.05
FOLDS = 10
EVENNESS = 2.0
"""Draws the voters' weights together, as far as few cells leave them open."""
SHARPENING = 1.1
"""The final model learns from more cells than any fold's, so it is right more often than they suggest."""
LEAST_GAIN = 0.04
"""In held-out balanced accuracy, for which the optional descriptors are used."""


class FewShotClassifier(ClassifierMixin, BaseEstimator):
    """Classes weigh alike, however many cells each has.

    Args:
        alpha: How strongly the discriminant is regularised.

    Attributes:
        held_out_: For each training cell, the probabilities from a model that saw none of its group.
        uses_optional_: Whether the optional descriptors are used.
        shares_: Of the vote: the kernel's, the discriminant's, and the embedding's if there is one.
    """

    coef_: np.ndarray
    intercept_: np.ndarray
    dual_coef_: np.ndarray

    def __init__(self, alpha: float = 0.7) -> None:
        self.alpha = alpha

    def fit(
        self,
        views: np.ndarray,
        labels: np.ndarray,
        groups: np.ndarray | None = None,
        optional: Sequence[int] = (),
        embedding: Sequence[int] = (),
    ) -> Self:
        """Fit, choose and calibrate, by cross-validation within these cells.

        Args:
            views: (cells, views, descriptors), with the unaltered view first; or (cells, descriptors).
            labels: Each cell's class.
            groups: What the folds keep together, if every class has two.
            optional: The descriptors that are left out unless the folds do clearly better with them.
            embedding: The descriptors that are a network's embedding.
        """
        views = views.reshape(len(views), -1, views.shape[-1]).astype(np.float64)
        self.classes_, labels = np.unique_inverse(labels)
        folds = _draw_inner_folds(labels, groups)
        places = np.arange(views.shape[2])
        self.blocks_ = [np.setdiff1d(places, embedding), *([np.array(embedding)] if len(embedding) else [])]
        usable = ~np.isin(places, optional)
        votes, self.uses_optional_ = self._vote_held_out(views, labels, folds, usable), False
        if len(optional):
            fuller = self._vote_held_out(views, labels, folds, np.ones_like(usable))
            if _is_clearly_better(fuller, votes, labels):
                votes, usable, self.uses_optional_ = fuller, np.ones_like(usable), True
        weights = _calibrate(votes, labels)
        self.held_out_ = softmax(np.tensordot(weights, votes, 1), axis=1)
        strengths = weights * votes.std(axis=(1, 2)) + 1e-12
        self.shares_ = strengths / strengths.sum()
        self._solve(views, labels, usable)
        weights *= SHARPENING
        self.dual_coef_ *= weights[0]
        self.coef_ *= weights[1:, None, None]
        self.intercept_ *= weights[1:, None, None]
        return self

    def transform(self, inputs: np.ndarray) -> np.ndarray:
        """Standardised, with outliers drawn in. A descriptor that is not used is 0."""
        return np.tanh((inputs - self.mean_) * self.gain_)

    def predict_proba(self, inputs: np.ndarray) -> np.ndarray:
        return softmax(self._vote(inputs).sum(axis=0), axis=1)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(inputs).argmax(axis=1)]

    def run_embedded(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.predict_proba(inputs), self.transform(inputs)

    def _vote(self, inputs: np.ndarray) -> np.ndarray:
        """(voters, cells, classes): the kernel's scores, and each discriminant's."""
        scores = self.transform(inputs)
        nearness = np.exp(-squared_distances(scores * self.metric_, self.landmarks_))
        return np.stack([nearness @ self.dual_coef_, *(scores @ self.coef_ + self.intercept_)])

    def _vote_held_out(
        self, views: np.ndarray, labels: np.ndarray, folds: np.ndarray, usable: np.ndarray
    ) -> np.ndarray:
        votes = np.zeros((1 + len(self.blocks_), len(labels), len(self.classes_)))
        for is_held in (folds == fold for fold in np.unique(folds)):
            if len(np.unique(labels[~is_held])) == len(self.classes_):
                self._solve(views[~is_held], labels[~is_held], usable)
                votes[:, is_held] = self._vote(views[is_held, 0])
        return votes - votes.mean(axis=2, keepdims=True)

    def _solve(self, views: np.ndarray, labels: np.ndarray, usable: np.ndarray) -> None:
        self.mean_ = views.mean(axis=(0, 1))
        self.gain_ = usable / (SATURATION_SD * (views.std(axis=(0, 1)) + 1e-3))
        scores = self.transform(views)
        means = np.stack([scores[labels == label].mean(axis=(0, 1)) for label in range(len(self.classes_))])
        residuals = (scores - means[labels, None]).reshape(-1, len(usable))
        variances = residuals.var(axis=0) + 1e-3
        relevance = means.var(axis=0) / variances + 1e-9  # Fisher's score

        self.coef_ = np.zeros((len(self.blocks_), *means.T.shape))
        for coef, block in zip(self.coef_, self.blocks_, strict=True):
            best = block[np.argsort(-relevance[block], kind="stable")[:MOST_DESCRIPTORS]]
            penalties = self.alpha * variances[best] * relevance[best].mean() / relevance[best]
            scatter = residuals[:, best].T @ residuals[:, best] / len(residuals) + np.diag(penalties)
            coef[best] = np.linalg.solve(scatter, (means - means.mean(axis=0)).T[best])
        self.intercept_ = -((means + means.mean(axis=0)).T * self.coef_).sum(axis=1, keepdims=True) / 2

        emphasis = relevance**1.5 * np.isin(np.arange(len(usable)), self.blocks_[0])
        self.metric_ = SATURATION_SD * np.sqrt(KERNEL_GAMMA * emphasis / emphasis.sum())
        self._solve_kernel(scores * self.metric_, labels)

    def _solve_kernel(self, points: np.ndarray, labels: np.ndarray) -> None:
        """On landmarks (Nyström's method), so that time grows no faster than the cells."""
        turns = draw_folds(labels, None, len(labels), seed=0)
        self.landmarks_ = points[np.argsort(turns, kind="stable")[:MOST_LANDMARKS], 0]
        nearness = np.exp(-squared_distances(points.reshape(-1, points.shape[2]), self.landmarks_))
        labels, classes = np.repeat(labels, points.shape[1]), len(self.classes_)
        weighted = nearness.T * balancing_weights(labels, None, 1) / points.shape[1]
        roughness = np.exp(-squared_distances(self.landmarks_, self.landmarks_))
        penalty = KERNEL_RIDGE * roughness + 1e-6 * np.eye(len(roughness))
        self.dual_coef_ = np.linalg.solve(
            weighted @ nearness + penalty, weighted @ (np.eye(classes)[labels] - 1 / classes)
        )


def _draw_inner_folds(labels: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    if groups is None or fewest_groups(labels, groups) < 2:
        return draw_folds(labels, None, FOLDS, seed=0)
    return draw_folds(labels, groups, min(FOLDS, fewest_groups(labels, groups)), seed=0)


def _calibrate(votes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The voters' weights under which their held-out votes are likeliest. They set the temperature."""
    # Platt's targets. A few cells that are all right would otherwise make the model certain.
    targets = (len(labels) * np.eye(votes.shape[2])[labels] + 1 / votes.shape[2]) / (len(labels) + 1)
    targets *= balancing_weights(labels, None, 1)[:, None]
    spreads = votes.std(axis=(1, 2)) + 1e-9 if votes.any() else np.r_[1, np.full(len(votes) - 1, np.inf)]

    def measure_loss(weights: np.ndarray) -> float:
        likelihood = (targets * log_softmax(np.tensordot(weights / spreads, votes, 1), axis=1)).sum()
        return float(EVENNESS * np.square(weights - weights.mean()).sum() - likelihood)

    return minimize(measure_loss, np.ones(len(votes)), bounds=[(0.01, 5)] * len(votes)).x / spreads


def _is_clearly_better(votes: np.ndarray, others: np.ndarray, labels: np.ndarray) -> bool:
    """In balanced accuracy, by at least two standard errors of the paired difference."""
    own, other = (
        np.tensordot(_calibrate(each, labels), each, 1).argmax(axis=1) == labels for each in (votes, others)
    )
    gains = (own.astype(int) - other) * balancing_weights(labels, None, 1) / len(labels)
    return bool(gains.sum() > max(LEAST_GAIN, 2 * np.linalg.norm(gains)))
