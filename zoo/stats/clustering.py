"""Principal components and k-means clusters, fitted to a sample of embeddings and applied to all."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score

from zoo.stats.embedding import squared_distances

COMPONENTS = 50
COUNTS = range(2, 13)
DISTINCT_SILHOUETTE = 0.25
"""Below it, Kaufman and Rousseeuw (1990) see no substantial structure."""
TILES, CELLS_PER_TILE = 8, 10
MOST_TO_COMPARE = 1500


class Clustering:
    """Clusters are numbered from 1, by falling size.

    Args:
        vectors: At least three, in random order.
        count: How many clusters; by default as many as are most distinct, or ``TILES`` if none are.
        seed: Starts k-means.
    """

    def __init__(self, vectors: np.ndarray, count: int | None, seed: int) -> None:
        with warnings.catch_warnings(action="ignore"):  # of vectors that are all alike
            self._pca = PCA(min(COMPONENTS, *vectors.shape), random_state=seed).fit(vectors)
            self.scores = self._pca.transform(vectors)
            some = self.scores[:MOST_TO_COMPARE]
            if count is None:
                rated = {
                    own: _rate(some, KMeans(own, random_state=seed).fit_predict(some))
                    for own in COUNTS
                    if own < len(some)
                }
                count = max(rated, key=rated.__getitem__)
                if rated[count] < DISTINCT_SILHOUETTE:
                    count = int(np.clip(len(vectors) // CELLS_PER_TILE, 1, TILES))
            fitted = KMeans(min(count, len(vectors)), n_init=3, random_state=seed).fit(self.scores)
        sizes = np.bincount(fitted.labels_)
        self._centres = fitted.cluster_centers_[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]
        self.silhouette = _rate(some, fitted.labels_[: len(some)])

    def assign(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each vector's cluster, and its distance from that cluster's centre."""
        distances = squared_distances(self._pca.transform(vectors), self._centres)
        return distances.argmin(axis=1) + 1, np.sqrt(distances.min(axis=1))


def _rate(scores: np.ndarray, clusters: np.ndarray) -> float:
    return float(silhouette_score(scores, clusters)) if 1 < len(np.unique(clusters)) < len(scores) else 0.0
