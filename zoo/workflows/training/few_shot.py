"""Fitting the few-shot classifier, which learns from several views of each cell."""

from typing import Any

import numpy as np

from zoo.errors import UserError
from zoo.models.few_shot import FewShotClassifier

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
    is_forced = data.intensity == "above_background"
    model.fit(data.encode_views(train), data.labels[train], groups, [] if is_forced else data.encoder.levels)
    if is_forced or model.uses_optional_:
        notes.append(LEVEL_NOTE)
    return model
