"""Haralick's texture features (1973), as CellProfiler's MeasureTexture defines them."""

import numpy as np

from zoo.processing.measurements.objects import PAD, Features, Objects

DISTANCE_PX, GREY_LEVELS = PAD, 256
# In CellProfiler's order, which numbers the columns.
_DIRECTIONS: dict[int, list[tuple[int, ...]]] = {
    2: [(0, 1), (1, 1), (1, 0), (1, -1)],
    3: [
        *[(1, 0, 0), (1, 1, 0), (0, 1, 0), (1, -1, 0), (0, 0, 1), (1, 0, 1), (0, 1, 1)],
        *[(1, 1, 1), (1, -1, 1), (1, 0, -1), (0, 1, -1), (1, 1, -1), (1, -1, -1)],
    ],
}


def measure_texture(objects: Objects, brightness: np.ndarray) -> list[Features]:
    """The 13 features in each direction, from each pixel's brightness between 0 and 1.

    Black pixels are left out. Only the occupied cells of the co-occurrence matrices are ever stored.
    """
    levels = np.rint(np.nan_to_num(brightness).clip(0, 1).astype(np.float32) * (GREY_LEVELS - 1))
    # An object's number above a level's eight bits lets one look tell both.
    codes = np.where(levels > 0, (objects.owner + 1) << 8 | levels.astype(int), 0)
    codes = codes.astype(np.uint32 if objects.count < 2**16 else np.uint64)
    image = np.zeros(objects.padded.size, codes.dtype)
    image[objects.index] = codes
    highest = objects.max(levels).astype(int)
    features = []
    for direction in _DIRECTIONS[objects.ndim]:
        others = image.take(objects.index + DISTANCE_PX * objects.offset(direction))
        low, high = np.minimum(codes, others), np.maximum(codes, others)
        cells = (low << 8 | high & 255)[((codes ^ others) < 256) & (low > 0)]
        features.append(_describe_matrices(*np.unique(cells, return_counts=True), highest))
    return features


def _describe_matrices(cells: np.ndarray, counts: np.ndarray, highest: np.ndarray) -> Features:
    """From the upper triangles of the symmetric matrices."""
    cells, objects = cells.astype(int), len(highest)
    owner, low, high = (cells >> 16) - 1, cells >> 8 & 255, cells & 255
    pairs = np.bincount(owner, counts, objects)
    share = counts / pairs[owner]
    cell_share = np.where(low == high, share, share / 2)
    top = int(highest.max()) + 1

    def tally(values: np.ndarray, bins: int) -> np.ndarray:
        return np.bincount(owner * bins + values, share, objects * bins).reshape(objects, bins)

    marginal = (tally(low, top) + tally(high, top)) / 2
    sums, differences = tally(low + high, 2 * top), tally(high - low, top)
    grey, summed = np.arange(top), np.arange(2 * top)
    sum_average, contrast = sums @ summed, differences @ grey**2
    sum_variance = (sums @ summed**2 - sum_average**2).clip(0)
    variance = (sum_variance + contrast) / 4
    entropy, marginal_entropy = -np.bincount(owner, share * np.log2(cell_share), objects), _entropy(marginal)
    information = (2 * marginal_entropy - entropy).clip(0)
    is_flat = marginal_entropy < 1e-9
    features = {
        "AngularSecondMoment": np.bincount(owner, share * cell_share, objects),
        "Contrast": contrast,
        "Correlation": np.where(is_flat, 1, (sum_variance - contrast) / 4 / variance),
        "Variance": variance,
        "InverseDifferenceMoment": differences @ (1 / (1 + grey**2)),
        "SumAverage": sum_average,
        "SumVariance": sum_variance,
        "SumEntropy": _entropy(sums),
        "Entropy": entropy,
        # Not Haralick's own: the variance of the shares, over the levels up to the object's highest.
        "DifferenceVariance": (differences**2).sum(axis=1) / (highest + 1.0) - (highest + 1.0) ** -2,
        "DifferenceEntropy": _entropy(differences),
        "InfoMeas1": np.where(is_flat, 0, -information / marginal_entropy),
        "InfoMeas2": np.sqrt(-np.expm1(-2 * information)),
    }
    return {name: np.where(pairs > 0, values, np.nan) for name, values in features.items()}


def _entropy(shares: np.ndarray) -> np.ndarray:
    return -np.einsum("ij,ij->i", shares, np.log2(np.maximum(shares, 1e-300)))
