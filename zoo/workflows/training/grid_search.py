"""Choosing a scikit-learn model's hyperparameters by cross-validation inside the training data."""

from collections.abc import Callable
from functools import cache

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import scale
from sklearn.svm import SVC, SVR
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter

from zoo.stats.splits import draw_folds
from zoo.workflows.training.config import Config

MOST_SAMPLES = 1500
"""A kernel's cost grows too fast to search on all."""


def search_grid(
    pipeline: Pipeline, grid: Config, inputs: np.ndarray, targets: np.ndarray, folds: np.ndarray
) -> Config:
    """The settings of ``pipeline``'s last step that score best over ``folds``.

    Unlike ``GridSearchCV``, it prepares each fold once for all the candidates, which is most of the work.
    """
    labels = np.zeros(len(targets), np.int64) if is_regressor(pipeline) else targets
    if is_regressor(pipeline):
        targets = scale(targets.astype(float))
    if len(targets) > MOST_SAMPLES:
        cells = labels * (folds.max() + 1) + folds
        used = draw_folds(cells, None, len(cells), seed=0) <= MOST_SAMPLES // len(np.unique(cells))
        inputs, targets, labels, folds = inputs[used], targets[used], labels[used], folds[used]
    weights, candidates = compute_sample_weight("balanced", labels), list(ParameterGrid(grid))
    scores = np.zeros(len(candidates))
    for fold in np.unique(folds):
        train, test = folds != fold, folds == fold
        prepared = clone(pipeline[:-1]).fit(inputs[train]).transform(inputs) if len(pipeline) > 1 else inputs
        adapt = _share_kernel(prepared, train)
        for place, candidate in enumerate(candidates):
            model, features = adapt(clone(pipeline[-1]).set_params(**candidate))
            weighting = {"sample_weight": weights[train]} if has_fit_parameter(model, "sample_weight") else {}
            with sklearn.config_context(assume_finite=True):
                predicted = model.fit(features[train], targets[train], **weighting).predict(features[test])
            scores[place] += _score(model, predicted, targets[test])
    return candidates[int(scores.argmax())]


def _share_kernel(
    inputs: np.ndarray, train: np.ndarray
) -> Callable[[BaseEstimator], tuple[BaseEstimator, np.ndarray]]:
    """What gives a model its inputs. An SVM gets its Gaussian kernel ready-made, which libsvm is slow at."""
    distances = cache(lambda: euclidean_distances(inputs, inputs[train], squared=True))
    kernel = cache(lambda gamma: np.exp(-np.minimum(gamma * distances(), 80)).astype(float))

    def adapt(model: BaseEstimator) -> tuple[BaseEstimator, np.ndarray]:
        if type(model) not in (SVC, SVR) or model.kernel != "rbf":
            return model, inputs
        named = {"auto": 1 / inputs.shape[1], "scale": 1 / (inputs.shape[1] * inputs[train].var() or 1)}
        gamma = named.get(model.gamma, model.gamma)
        return (
            (model, inputs)
            if isinstance(gamma, str)
            else (model.set_params(kernel="precomputed"), kernel(gamma))
        )

    return adapt


def _score(model: BaseEstimator, predicted: np.ndarray, truth: np.ndarray) -> float:
    """The mean recall, or the negative mean squared error."""
    if is_regressor(model):
        return -float(np.mean((predicted - truth) ** 2))
    return float(np.mean([(predicted == truth)[truth == label].mean() for label in np.unique(truth)]))
