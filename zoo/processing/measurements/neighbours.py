"""An object's neighbours, as CellProfiler's MeasureObjectNeighbors defines them for adjacent objects."""

import numpy as np
from scipy.spatial import KDTree

from zoo.processing.measurements.objects import Features, Objects


def measure_contacts(objects: Objects) -> Features:
    """How many objects touch each, and along what share of its outline."""
    is_outline = np.zeros(len(objects.index), bool)
    for step in objects.list_steps(objects.ndim):
        is_outline |= objects.look(step) != objects.label
    (outline,) = np.nonzero(is_outline)
    owner, is_touched, contacts = objects.owner[outline], np.zeros(len(outline), bool), []
    for step in objects.list_steps(2):
        beside = objects.look(step, outline)
        is_other = (beside > 0) & (beside != objects.label[outline])
        is_touched |= is_other
        if np.count_nonzero(step) == 1:
            contacts.append(owner[is_other] << 32 | beside[is_other])
    return {
        "NumberOfNeighbors": np.bincount(np.unique(np.concatenate(contacts)) >> 32, minlength=objects.count),
        "PercentTouching": 100 * np.bincount(owner, is_touched) / np.bincount(owner),
    }


def measure_spacing(centres: np.ndarray) -> Features:
    """The distances from each of the (N, axes) centres to the two closest, and the angle between those."""
    distances, closest = KDTree(centres).query(centres, [2, 3])
    offsets = centres.take(closest, axis=0, mode="clip") - centres[:, None]
    distances[np.isinf(distances)] = np.nan
    cosine = offsets.prod(axis=1).sum(axis=1) / distances.prod(axis=1)
    return {
        "FirstClosestDistance": distances[:, 0],
        "SecondClosestDistance": distances[:, 1],
        "AngleBetweenNeighbors": np.degrees(np.arccos(cosine.clip(-1, 1))),
    }
