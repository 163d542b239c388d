"""Spheroids that are no longer found: dissolved by the drug, or lost by chance, as in a change of medium."""

import numpy as np
import polars as pl

from zoo.assays.spheroids.wells import Well, group_wells
from zoo.errors import listed
from zoo.plates.dose_tables import format_dose

_LEAST_EXCESS = 0.5  # of the share that vanished, over the controls' share


def has_vanished(well: Well, start_hours: float, hours: float, tolerance_hours: float) -> bool:
    """Whether ``well`` became empty for good after ``start_hours``, and by ``hours``.

    In a plate that is scanned once, any empty well has.
    """
    if not len(well.empty_hours) or well.empty_hours[0] > hours + tolerance_hours:
        return False
    return bool(well.empty_hours[0] > start_hours or hours <= start_hours)


def find_dissolved(wells: list[Well], vanished: set[Well]) -> set[Well]:
    """Those of ``vanished`` that the drug explains: from their dose up, far more vanish than of controls.

    One well among intact replicates is never enough.
    """
    followed = [well for well in wells if len(well.curve) or well in vanished]
    by_chance = np.mean([well in vanished for well in followed if well.is_control] or [False])
    dissolved = set()
    for series in group_wells([well for well in followed if not well.is_control], ["treatment", "dose_unit"]):
        for well in vanished.intersection(series):
            dose = well.facts["dose"] or 0
            are_gone = [other in vanished for other in series if (other.facts["dose"] or 0) >= dose]
            if np.mean(are_gone) - by_chance >= _LEAST_EXCESS and (sum(are_gone) > 1 or all(are_gone)):
                dissolved.add(well)
    return dissolved


def describe_losses(dosed: pl.DataFrame, unit: str) -> list[str]:
    """Sentences on the wells of a dilution series that vanished, or have no usable scan."""
    is_missing, vanished = pl.col("measured").is_null(), pl.col("vanished")
    kinds = {
        "Spheroids vanished, and count as dissolved, in {}.": vanished & (pl.col("measured") == 0),
        "Spheroids vanished in {}. That may be chance, so they take no part.": vanished & is_missing,
        "There is no usable scan then of {}.": ~vanished & is_missing & (is_missing.mean() >= 0.5),
    }
    sentences = []
    for sentence, is_meant in kinds.items():
        counts = dosed.group_by("dose").agg(pl.len(), is_meant.sum().alias("lost")).sort("dose").rows()
        places = [f"{lost} of {wells} wells at {format_dose(at)}{unit}" for at, wells, lost in counts if lost]
        sentences += [sentence.format(listed(places))] if places else []
    return sentences
