"""Fitting any scikit-learn classifier or regressor."""

import warnings

import numpy as np
from sklearn.base import BaseEstimator, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaseEnsemble
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import BaseDecisionTree
from sklearn.utils.validation import has_fit_parameter

from zoo.datamodules.base import ZooDataModule
from zoo.datamodules.splitting import GROUPS_TO_TUNE, Splitter
from zoo.errors import UserError
from zoo.models.few_shot import FewShotClassifier
from zoo.models.tails import AsinhScaler
from zoo.stats.splits import draw_folds
from zoo.workflows.training.building import build_target
from zoo.workflows.training.config import Config
from zoo.workflows.training.few_shot import fit_few_shot
from zoo.workflows.training.grid_search import search_grid

OWN_SETTINGS = ("asinh", "backbone", "most_samples")
"""Of ``model``, but not handed to the estimator."""


def fit_estimator(
    config: Config, data: ZooDataModule, splitter: Splitter, notes: list[str]
) -> tuple[Pipeline, Config]:
    """The fitted pipeline, and the model's settings with each searched one decided."""
    if len(data.input_shape) != 1:
        raise UserError(f"{config['model']['_target_']} takes a table of features: add data=features.")
    settings = dict(config["model"])
    grid = {name: settings[name] for name in settings.pop("search", ()) if isinstance(settings[name], list)}
    settings |= {name: values[len(values) // 2] for name, values in grid.items()}
    given = {name: value for name, value in settings.items() if name not in OWN_SETTINGS}
    estimator = build_target(given, "model")
    if is_regressor(estimator) != data.numeric_labels:
        task = "regression" if is_regressor(estimator) else "classification"
        raise UserError(f"{settings['_target_']} is for task={task}.", setting="task", remedy="Add that.")
    # Trees need no scaling, and its rounding would move their thresholds in an export.
    scaling = [] if isinstance(estimator, BaseEnsemble | BaseDecisionTree) else [("scale", StandardScaler())]
    tails = [("tails", AsinhScaler())] if settings.get("asinh") else []
    pipeline = Pipeline([*tails, *scaling, ("model", estimator)])
    train = _subsample(settings.get("most_samples"), data, config["seed"], notes)
    by_group = data.split.by_group
    if isinstance(estimator, FewShotClassifier):
        return fit_few_shot(estimator, data, train, splitter.groups_of(train, by_group), notes), settings
    inputs, labels = data.encoded[train], data.labels[train]
    weighting, targets = _pass_weights(pipeline, data.weights(train)), data.targets[train]
    try:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            if grid and splitter.can_tune(train, by_group, notes):
                groups = splitter.groups_of(train, by_group)
                folds = draw_folds(labels, groups, GROUPS_TO_TUNE, config["seed"])
                settings |= search_grid(pipeline, grid, inputs, targets, folds)
                estimator.set_params(**{name: settings[name] for name in grid})
            if data.numeric_labels and scaling:  # so that the same settings suit labels of any unit
                # The check of the inverse warns of mere rounding where a label is zero.
                scaled = TransformedTargetRegressor(
                    estimator, transformer=StandardScaler(), check_inverse=False
                )
                pipeline.set_params(model=scaled)
            elif not data.numeric_labels and not hasattr(estimator, "predict_proba"):
                pipeline.set_params(model=_with_probabilities(estimator, labels))
            return pipeline.fit(inputs, targets, **weighting), settings
    except ValueError as error:
        raise UserError(f"model: {' '.join(str(error).split())}") from error


def _pass_weights(pipeline: Pipeline, weights: np.ndarray) -> Config:
    return {"model__sample_weight": weights} if has_fit_parameter(pipeline[-1], "sample_weight") else {}


def _subsample(most: object, data: ZooDataModule, seed: int, notes: list[str]) -> np.ndarray:
    """The training samples, thinned at random if there are too many. Each class keeps its share, or 100."""
    if most is not None and not (isinstance(most, int) and most > 0):
        raise UserError(f"model.most_samples={most}: give a whole number above 0, or null for all.")
    if most is None or len(data.split.train) <= most:
        return data.split.train
    labels = data.labels[data.split.train]
    quotas = np.maximum(np.bincount(labels) * most // len(labels), 100)
    notes.append(f"The model learns from about {most} samples drawn at random: see model.most_samples.")
    return data.split.train[draw_folds(labels, None, len(labels), seed) < quotas[labels]]


def _with_probabilities(estimator: BaseEstimator, labels: np.ndarray) -> CalibratedClassifierCV:
    if (fewest := np.bincount(labels).min()) < 2:
        raise UserError(
            "A class has one training sample, too few for probabilities. Add more, or leave it out."
        )
    return CalibratedClassifierCV(estimator, cv=int(min(3, fewest)), ensemble=False)
