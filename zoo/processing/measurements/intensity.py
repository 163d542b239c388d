"""Statistics of one channel and of two, as CellProfiler's MeasureObjectIntensity and
MeasureColocalization define them."""

import numpy as np

from zoo.processing.measurements.objects import OUTSIDE, Features, Objects
from zoo.processing.measurements.regions import Regions

LEAST_SHARE = 0.15
"""Of an object's brightest pixel. Dimmer ones count as unstained in the overlap and in Manders's shares."""


def find_edges(objects: Objects) -> np.ndarray:
    """The numbers of the pixels that lie beside the background or another object."""
    is_edge = np.zeros(len(objects.index), bool)
    for step in objects.list_steps(1):
        beside = objects.look(step)
        is_edge |= (beside != objects.label) & (beside != OUTSIDE)
    return np.flatnonzero(is_edge)


def measure_intensity(objects: Objects, edges: np.ndarray, values: np.ndarray) -> Features:
    ranked, last, mean = objects.sort(values), objects.sizes - 1, objects.mean(values)

    def find_quantile(share: float) -> np.ndarray:
        rank, part = np.divmod(objects.sizes * share, 1)
        below, above = (ranked[objects.starts + np.minimum(rank.astype(int) + n, last)] for n in (0, 1))
        return np.where(np.isnan(mean), np.nan, below + part * (above - below))

    median = find_quantile(0.5)
    centre_of_mass = objects.sum(objects.positions * values) / objects.sum(values)
    rim = Regions(edges, objects.owner[edges], objects.count)
    rim_mean = rim.mean(values[edges])
    return {
        "StdIntensity": np.sqrt(objects.mean((values - objects.spread(mean)) ** 2)),
        "MinIntensity": find_quantile(0),
        "LowerQuartileIntensity": find_quantile(0.25),
        "MedianIntensity": median,
        "UpperQuartileIntensity": find_quantile(0.75),
        "MaxIntensity": find_quantile(1),
        "MADIntensity": objects.median(np.abs(values - objects.spread(median))),
        "MassDisplacement": np.linalg.norm((centre_of_mass - objects.centres).T * objects.spacing, axis=1),
        "MeanIntensityEdge": rim_mean,
        "StdIntensityEdge": np.sqrt(rim.mean((values[edges] - rim_mean[rim.owner]) ** 2)),
    }


def measure_colocalization(objects: Objects, first: np.ndarray, second: np.ndarray) -> list[Features]:
    """The features of the two channels in this order, and those that differ the other way round."""
    a, b = (values - objects.spread(objects.mean(values)) for values in (first, second))
    correlation = objects.sum(a * b) / np.sqrt(objects.sum(a * a) * objects.sum(b * b))
    in_first, in_second = (
        values >= objects.spread(LEAST_SHARE * objects.max(values)) for values in (first, second)
    )
    a, b = first * in_first, second * in_second
    shared_a, shared_b = a * in_second, b * in_first
    overlap = objects.sum(a * b) / np.sqrt(objects.sum(shared_a * a) * objects.sum(shared_b * b))
    return [
        {"Correlation": correlation, "Overlap": overlap, "Manders": objects.sum(shared_a) / objects.sum(a)},
        {"Manders": objects.sum(shared_b) / objects.sum(b)},
    ]
