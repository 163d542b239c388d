"""PCA and t-SNE, for plots. Importing scikit-learn's would add a second to `analyze`."""

import numpy as np

MOST_POINTS = 400
"""What ``tsne`` is meant for. Its time and memory grow with the square."""
_STEPS, _EARLY_STEPS = 300, 80


def standardise_features(features: np.ndarray) -> np.ndarray:
    """With long tails drawn in, so that no outlier takes an axis for itself."""
    spread = features.std(axis=0)
    scores = 3 * np.arcsinh((features - features.mean(axis=0)) / np.where(spread > 1e-12, spread, 1) / 3)
    return scores - scores.mean(axis=0)


def pca(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first two components, and the share of the variance in each."""
    # With a column of zeros, one feature gives two components too.
    values = np.pad(standardise_features(features.astype(np.float64)), ((0, 0), (0, 1)))
    variances, axes = np.linalg.eigh(values.T @ values)
    return values @ axes[:, :-3:-1], variances[:-3:-1] / (variances.sum() or 1)


def tsne(features: np.ndarray, perplexity: float = 30) -> np.ndarray:
    """Exact t-SNE, started from the PCA. On a plot's few hundred points it beats the tree-based ones."""
    return place_by_tsne(standardise_features(features), pca(features)[0], perplexity)


def place_by_tsne(scores: np.ndarray, start: np.ndarray, perplexity: float = 30) -> np.ndarray:
    """``tsne`` of values that are on one scale already."""
    count = len(scores)
    scores = scores * np.sqrt(scores.shape[1] / (scores.var(axis=0).sum() or 1))  # in the bisection's reach
    affinity = _affinities(squared_distances(scores, scores), min(perplexity, max(1, count / 4)))
    places = start.astype(np.float32)
    places *= 1e-2 / (places[:, 0].std() or 1)
    velocity = np.zeros_like(places)
    for step in range(_STEPS):
        exaggeration, momentum = (6, 0.5) if step < _EARLY_STEPS else (1, 0.8)
        nearness = 1 / (1 + squared_distances(places, places))
        np.fill_diagonal(nearness, 0)
        pull = (exaggeration * affinity - nearness / nearness.sum()) * nearness
        gradient = pull.sum(axis=1)[:, None] * places - pull @ places
        velocity = momentum * velocity - count / exaggeration * gradient
        places += velocity
    return places


def squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return ((points**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * points @ others.T).clip(0)


def _affinities(distances: np.ndarray, perplexity: float) -> np.ndarray:
    """Each point's kernel is narrowed, by bisection, until it holds ``perplexity`` neighbours."""
    np.fill_diagonal(distances, 1e9)
    distances -= distances.min(axis=1, keepdims=True)
    log_sharpness = np.zeros((len(distances), 1))
    for change in 8 / 2 ** np.arange(14):
        scaled = np.minimum(distances * np.exp(log_sharpness), 60)
        weights = np.exp(-scaled)
        total = weights.sum(axis=1, keepdims=True)
        entropy = np.log(total) + (weights * scaled).sum(axis=1, keepdims=True) / total
        log_sharpness += np.where(entropy > np.log(perplexity), change, -change)
    shares = weights / total
    return ((shares + shares.T) / (2 * len(shares))).astype(np.float32)
