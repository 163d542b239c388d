"""Radial distribution of intensity, as CellProfiler's MeasureObjectIntensityDistribution defines it."""

import numpy as np

from zoo.processing.measurements.objects import OUTSIDE, PAD, Features, Objects

SHELLS, WEDGES = 4, 8


def assign_sectors(objects: Objects) -> np.ndarray:
    """Numbers each pixel by its object, its shell from the deepest point outwards, and its wedge."""
    depths = _measure_depths_in_view(objects)
    (deepest,) = np.nonzero(depths == objects.spread(objects.max(depths)))
    centres = objects.positions[:, deepest[np.searchsorted(deepest, objects.starts)]]
    offsets = objects.positions - objects.spread(centres)
    if objects.ndim == 2:
        distances = _measure_paths(objects, offsets)
    else:
        distances = np.linalg.norm(offsets * objects.spacing[:, None], axis=0)
    # A piece that no path reaches goes to one more shell, which is not measured.
    shells = np.nan_to_num(distances / (distances + depths + 0.001) * SHELLS, nan=SHELLS).astype(int)
    y, x = offsets[-2:]
    return (objects.owner * (SHELLS + 1) + shells) * WEDGES + (y > 0) + 2 * (x > 0) + 4 * (abs(y) > abs(x))


def measure_radial_distribution(objects: Objects, sectors: np.ndarray, values: np.ndarray) -> list[Features]:
    """For each shell: its share of the light, that over its share of the pixels, and the wedges' CV."""
    shape = (objects.count, SHELLS + 1, WEDGES)
    light, pixels = (
        np.bincount(sectors, weights, np.prod(shape)).reshape(shape)[:, :SHELLS] for weights in (values, None)
    )
    share, area = (part.sum(axis=2) / part.sum(axis=(1, 2))[:, None] for part in (light, pixels))
    means, wedges = light / pixels, np.count_nonzero(pixels, axis=2)
    mean = np.nansum(means, axis=2) / wedges
    variation = np.sqrt(np.nansum((means - mean[..., None]) ** 2, axis=2) / wedges) / mean
    features = {"FracAtD": share, "MeanFrac": share / area, "RadialCV": variation}
    return [{name: table[:, shell] for name, table in features.items()} for shell in range(SHELLS)]


def _measure_depths_in_view(objects: Objects) -> np.ndarray:
    """The image's edge is no edge of an object."""
    depths = objects.depths.copy()
    first, last = objects.boxes
    is_cut = (first == 0) | (last + 2 * PAD + 1 == objects.padded.shape)
    for number in np.flatnonzero(is_cut.any(axis=1)):
        start = objects.starts[number]
        crop = objects.padded[tuple(map(slice, first[number] + PAD - 1, last[number] + PAD + 2))]
        mask = crop == objects.label[start]
        if not (wider := mask | (crop == OUTSIDE)).all():
            depths[start : start + objects.sizes[number]] = objects.measure_depths(wider)[mask]
    return depths


def _measure_paths(objects: Objects, offsets: np.ndarray) -> np.ndarray:
    """The length of the shortest path from the centre that stays in the object, by steps to 8 neighbours."""
    (y, x), (down, right), row = np.abs(offsets), np.sign(offsets), objects.padded.shape[1]
    lengths = np.maximum(y, x) + (np.sqrt(2) - 1) * np.minimum(y, x)
    # That is the length as long as every pixel can step straight or diagonally towards the centre.
    diagonal = down * row + right
    straight = diagonal - np.where(y > x, right, 0) - np.where(x > y, down * row, 0)
    (blocked,) = np.nonzero(objects.padded.take(objects.index - diagonal) != objects.label)
    blocked = blocked[objects.padded.take((objects.index - straight)[blocked]) != objects.label[blocked]]
    for number in np.unique(objects.owner[blocked]):
        own = slice(objects.starts[number], objects.starts[number] + objects.sizes[number])
        lengths[own] = _search_paths(offsets[:, own])
    return lengths


def _search_paths(offsets: np.ndarray) -> np.ndarray:
    from skimage.graph import MCP_Geometric

    centre = -offsets.min(axis=1)
    positions = tuple(offsets + centre[:, None])
    costs = np.full(np.ptp(offsets, axis=1) + 1, np.inf)
    costs[positions] = 1
    return MCP_Geometric(costs).find_costs([centre])[0][positions]
