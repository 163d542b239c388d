"""The controls' growth plateau. From then on treated wells catch up, and an effect is underestimated."""

import re

import numpy as np

from zoo.assays.spheroids.wells import Well
from zoo.errors import listed
from zoo.plates.treatments import GROUP
from zoo.processing.encoders.curves import HOURS, SIZE

PLATEAU_SHARE = 0.8  # of the level at which growth ends
_LEAST_GROWTH = 1.25  # fold, below which there is no growth phase to read an effect in
_WINDOW = 0.2  # of the time watched
_STALLED = 0.2  # of the greatest gain in such a window
_CATCHING_UP = 0.1  # in log size
_FEWEST_SCANS = 6
_SHRUNK = 0.8
_LENGTH_OR_AREA = re.compile(r"area|size|volume|diam|radius|\b([uµμm]m\d?|px)\b", re.I)


def find_plateau(wells: list[Well], start_hours: float, end_hours: float) -> float | None:
    """The last scan before the controls among ``wells`` level off; None if they do not by ``end_hours``.

    It is ``start_hours`` if they had hardly any room to grow from there.
    """
    controls = [well for well in wells if well.is_control and len(well.curve)]
    if not controls:
        return None
    scans = max((well.curve[:, HOURS] for well in controls), key=len)
    hours = scans[(scans >= start_hours) & (scans <= end_hours)]
    if not len(hours):
        return None
    course = np.median([np.interp(hours, *well.curve[:, [HOURS, SIZE]].T) for well in controls], axis=0)
    ceiling = controls[0].ceiling
    is_late = hours >= hours[-1] - _WINDOW * np.ptp(hours)
    top = course[is_late].max() if _has_stalled(hours, course) else ceiling
    if not (is_level := course > PLATEAU_SHARE * top).any():
        return None
    last = max(int(is_level.argmax()) - 1, 0)
    has_grown = last > 0 and course[last] >= _LEAST_GROWTH * course[0]
    if np.isfinite(ceiling):
        return float(hours[last]) if has_grown else start_hours
    # A spheroid levels off by its nature, and a drug that kills it slowly shows best at the end.
    is_misleading = not _is_size(controls[0]) or _are_catching_up(wells, hours[last], hours[-1])
    return float(hours[last]) if has_grown and is_misleading else None


def describe_plateau(wells: list[Well], plateau_hours: float, end_hours: float, is_read_before: bool) -> str:
    """A note on ``wells``, whose effects are read at ``plateau_hours`` if ``is_read_before``."""
    kind = listed(filter(None, map(wells[0].facts.get, GROUP)))
    note = f"The controls{kind and f' of {kind}'} level off after {plateau_hours:g} h, so "
    if not is_read_before:
        return f"{note}at {end_hours:g} h a loss of cells shows, but slower growth does not."
    note += "effects are read then."
    if shrunk := [
        well.facts["well"]
        for well in wells
        if well.value_at(end_hours, SIZE, 0) < _SHRUNK * well.value_at(plateau_hours, SIZE, 0)
    ]:
        note += f" {listed(shrunk)} lose cells later, which effect_at_hours={end_hours:g} measures."
    return note


def _has_stalled(hours: np.ndarray, course: np.ndarray) -> bool:
    if len(hours) < _FEWEST_SCANS:
        return False
    gains = course - np.interp(hours - _WINDOW * np.ptp(hours), hours, course)
    return bool(course[-1] > _LEAST_GROWTH * course[0] and gains[-1] < _STALLED * gains.max())


def _is_size(well: Well) -> bool:
    """Numbers of no stated kind are taken for sizes, unless they could be percentages."""
    metric, unit = well.facts["metric"], well.facts["unit"]
    if metric == "value" and unit is None:
        return not 50 < well.curve[:, SIZE].max() <= 100
    return bool(_LENGTH_OR_AREA.search(f"{metric} {unit}"))


def _are_catching_up(wells: list[Well], from_hours: float, to_hours: float) -> bool:
    """Whether the typical treated well grows more than the controls do between these times."""
    sizes = np.array([[well.value_at(hours, SIZE, 0) for hours in (from_hours, to_hours)] for well in wells])
    is_known, is_control = (sizes > 0).all(axis=1), np.array([well.is_control for well in wells])
    gains = [np.diff(np.log(sizes[is_known & kind])) for kind in (~is_control, is_control)]
    return all(map(len, gains)) and bool(np.median(gains[0]) > np.median(gains[1]) + _CATCHING_UP)
