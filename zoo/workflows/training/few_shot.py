"""Fitting the few-shot classifier, which learns from several views of each cell."""

from typing import Any

import numpy as np

from zoo.errors import UserError
from zoo.io.lazy import spread_evenly
from zoo.models.few_shot import FewShotClassifier
from zoo.pretrained.embeddings import NOVELTY, EmbeddingPredictor
from zoo.pretrained.predictor import Predictor
from zoo.stats.novelty import MOST_SAMPLES, NoveltyDetector

ORDINARY_SHARE = 0.97
"""Lower than a network's, which has two detectors that each flag some."""
LEVEL_NOTE = (
    "The absolute level above the background is kept, as a measurement, so new pictures need the same "
    "exposure and gain. data.intensity=relative leaves it out."
)


def fit_few_shot(
    model: FewShotClassifier,
    data: Any,
    train: np.ndarray,
    groups: np.ndarray | None,
    notes: list[str],
) -> FewShotClassifier:
    """``data`` is a ``DescriptorData``. The model learns from its samples at ``train``."""
    if not hasattr(data, "encode_views"):
        raise UserError(
            "few_shot learns from pictures of cells.", setting="data", remedy="Use data=descriptors."
        )
    is_forced = data.intensity == "above_background" or (data.intensity == "auto" and data.holds_phase(train))
    optional, embedding = [] if is_forced else data.encoder.levels, data.encoder.embedding
    model.fit(data.encode_views(train), data.labels[train], groups, optional, embedding)
    if embedding:
        notes.append(f"Inner validation gave the backbone {model.shares_[-1]:.0%} of the vote.")
    if is_forced or model.uses_optional_:
        notes.append(LEVEL_NOTE)
    return model


def learn_what_is_ordinary(predictor: Predictor, data: Any) -> Predictor:
    """With a novelty detector, if the model's inputs are descriptors."""
    if not (isinstance(predictor, EmbeddingPredictor) and hasattr(data, "encode_views")):
        return predictor
    train = spread_evenly(data.split.train, MOST_SAMPLES // 4)
    views = data.encode_views(train)  # so that the blur or noise that the model copes with is not flagged
    groups = np.repeat(train if data.groups is None else data.groups[train], views.shape[1])
    embeddings = predictor.run_embedded(np.concatenate(views))[1]
    detector = NoveltyDetector.fit(embeddings, None, groups, ORDINARY_SHARE)
    return predictor.with_thresholds({NOVELTY: detector.to_json()})
