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
        self.cofactors_ = np.array([_fit_cofactor(column) for column in inputs.T.astype(float)], np.float32)
        return self

    def transform(self, inputs: np.ndarray) -> np.ndarray:
        return np.arcsinh(inputs / self.cofactors_)


def _fit_cofactor(values: np.ndarray) -> float:
    """Box and Cox's criterion: the normal likelihood of the result, times the transform's slope."""
    if np.ptp(values) == 0:
        return 1.0
    cofactors = np.median(np.abs(values[values != 0])) * COFACTORS
    costs = [np.log(np.arcsinh(values / c).std()) + np.log(np.hypot(values, c)).mean() for c in cofactors]
    return cofactors[np.argmin(costs)]
