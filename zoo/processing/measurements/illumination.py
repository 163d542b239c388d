"""Uneven illumination, estimated retrospectively from how bright objects are at each place in the frame.

Their intensities are over the local background, so neither the camera's offset nor stray light takes part.
"""

from itertools import compress

import numpy as np

LEAST_FIELDS, LEAST_OBJECTS = 12, 30
"""Sparse fields are pooled until they hold so many objects, and then count as one."""
_LEAST_EVIDENCE = 6.0  # the mean of the coefficients' squared t statistics
_SPANS = (1.03, 5.0)  # brightest over darkest: not worth correcting, and no lamp's doing
_TO_SD = 1.483  # from a median absolute deviation


def estimate_illumination(
    places: np.ndarray, intensities: np.ndarray, fields: np.ndarray
) -> np.ndarray | None:
    """The shading that the fields have in common: the exponential of a quadratic surface.

    Each field is first fitted alone. One that departs from the rest is left out, and none weighs more
    than the median field.

    Args:
        places: (N, 2), from -1 to 1 across the frame.
        intensities: Of each object, over the background. Those that are NaN take no part in the fit.
        fields: The number of each object's field.

    Returns:
        Each object's illumination, around 1. All are 1 if the fields agree on no shading. None if there
        are too few fields to tell.
    """
    x, y = places.T
    terms = np.stack([x, y, x * y, x * x, y * y], axis=1)
    used = intensities > 0
    _, fields, sizes = np.unique(fields[used], return_inverse=True, return_counts=True)
    pools = ((np.cumsum(sizes) - sizes) // LEAST_OBJECTS)[fields]
    members = np.split(np.argsort(pools, kind="stable"), np.cumsum(np.bincount(pools))[:-1])
    members = [rows for rows in members if len(rows) >= LEAST_OBJECTS / 2]
    if len(members) < LEAST_FIELDS:
        return None
    logs = np.log(intensities[used])
    strata = 2 * fields + _find_positives(logs)
    *design, logs = (_centre(column, strata) for column in (*terms[used].T, logs))
    logs = logs.clip(*np.array([-4, 4]) * _TO_SD * np.median(np.abs(logs)))
    columns = np.stack(design, axis=1)
    fits = np.array([np.linalg.lstsq(columns[rows], logs[rows])[0] for rows in members])
    departures = np.abs(fits - np.median(fits, axis=0))
    is_typical = (departures <= 4 * _TO_SD * np.median(departures, axis=0) + 0.01).all(axis=1)
    if len(fits := fits[is_typical]) < LEAST_FIELDS / 2:
        return np.ones(len(places))
    evidence = np.mean(fits.mean(axis=0) ** 2 * len(fits) / (fits.var(axis=0, ddof=1) + 1e-12))
    typical = list(compress(members, is_typical))
    usual_size = np.median(list(map(len, typical)))
    weights = np.concatenate([np.full(len(rows), min(1, usual_size / len(rows)) ** 0.5) for rows in typical])
    rows = np.concatenate(typical)
    surface = terms @ np.linalg.lstsq(columns[rows] * weights[:, None], logs[rows] * weights)[0]
    if evidence < _LEAST_EVIDENCE or not _SPANS[0] < np.exp(np.ptp(surface)) < _SPANS[1]:
        return np.ones(len(places))
    return np.exp(surface - surface.mean())


def _find_positives(logs: np.ndarray) -> np.ndarray:
    """The brighter of two populations that lie far apart, whose difference would drown the shading."""
    is_positive = np.zeros(len(logs), bool)
    low, high = np.quantile(logs, [0.02, 0.98])
    for _ in range(10 * (high - low > 1)):
        is_positive = logs > (low + high) / 2
        low, high = logs[~is_positive].mean(), logs[is_positive].mean()
    return is_positive & (high - low > max(1, 4 * np.std(logs - np.where(is_positive, high, low))))


def _centre(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return values - np.bincount(groups, values)[groups] / np.bincount(groups)[groups]
