"""The arcsinh transform as a scikit-learn step, so that a kernel's one width suits dim and bright cells."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin

# In units of a feature's typical size. The first leaves a feature as it is, and the last is a logarithm.
COFACTORS = np.geomspace(1000, 0.01, 11)


class AsinhScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """asinh(value / cofactor), with the cofactor that makes each feature most nearly normal."""

    def fit(self, inputs: np.ndarray, labels: Any = None) -> Self:
        self.n_features_in_ = inputs.shape[1]
        self.cofactors_ = _fit_cofactors(inputs)
        return self

    def transform(self, inputs: np.ndarray) -> np.ndarray:
        return np.arcsinh(inputs / self.cofactors_)


def _fit_cofactors(inputs: np.ndarray) -> np.ndarray:
    """Box and Cox's criterion: the normal likelihood of the result, times the transform's slope."""
    columns = np.ascontiguousarray(inputs.T, np.float32)
    cofactors, varies = np.ones(len(columns), np.float32), np.ptp(columns, axis=1) > 0
    sizes = np.sort(np.abs(columns[varies]), axis=1)
    typical = np.array([np.median(own[np.searchsorted(own, 0, "right") :]) for own in sizes], np.float32)
    relative, costs = columns[varies] / typical[:, None], []
    for cofactor in COFACTORS.astype(np.float32):
        ratios = relative / cofactor
        spread = np.arcsinh(ratios).std(axis=1, dtype=float).clip(min=1e-300)
        costs.append(np.log(spread * cofactor) + np.log1p(ratios**2).mean(axis=1, dtype=float) / 2)
    cofactors[varies] = typical * COFACTORS[np.argmin(costs, axis=0)]
    return cofactors
