"""A readout's EC50 for each dilution series. It may rise or fall, and wells are the replicates.

``wells`` has a row for each well and time point, with ``DESIGN``, ``treated`` and the readout as ``value``.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from zoo.plates.controls import require_alike_controls
from zoo.plates.dose_response import FEWEST_DOSES, Crossing, HillCurve, interpolate_crossing
from zoo.plates.dose_tables import describe_crossing, spell_unit
from zoo.plates.treatments import GROUP

ALIKE = [*GROUP, "time"]
"""Wells are compared only where they agree in these."""
SERIES = [*ALIKE, "treatment", "dose_unit"]
_NUMBERS = ("ec50", "ec50_lower", "ec50_upper", "hill_slope", "baseline", "plateau")
_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(SERIES, pl.String),
    **{"time": pl.Int64, "measure": pl.String, "doses": pl.Int64, "wells": pl.Int64},
    **dict.fromkeys(_NUMBERS, pl.Float64),
    "statement": pl.String,
}


def ec50_table(wells: pl.DataFrame, measure: str, ceiling: float = np.inf) -> pl.DataFrame:
    """A row for each series. The ``measure`` cannot pass ``ceiling``, as a percentage cannot pass 100."""
    rows = []
    for dosed, controls in split_series(wells):
        known = dosed.drop_nulls("value")
        row = dosed.select(SERIES).row(0, named=True)
        row |= {"measure": measure, "doses": known["dose"].n_unique(), "wells": len(known)}
        crossing, shape = _fit_series(pl.concat([controls, known]), spell_unit(row["dose_unit"]), ceiling)
        row |= {"ec50": crossing.dose, "ec50_lower": crossing.lower, "ec50_upper": crossing.upper}
        unit = spell_unit(row["dose_unit"]) if crossing.dose else ""
        statement = f"EC50 {describe_crossing(crossing, unit, bool(shape))}."
        if lost := len(dosed) - len(known):
            statement += f" {lost} of its {len(dosed)} wells had no value."
        rows.append(row | shape | {"statement": statement})
    return pl.DataFrame(rows, _SCHEMA)


def split_series(wells: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Each dilution series' wells, and those of its negative controls that have a value, at a dose of 0."""
    for group in wells.partition_by(ALIKE):
        controls = group.filter(~pl.col("treated")).drop_nulls("value").with_columns(dose=0.0)
        for dosed in group.filter("treated", pl.col("dose") > 0).partition_by(SERIES):
            if dosed["dose"].n_unique() >= FEWEST_DOSES:
                yield dosed, controls


def require_alike_readouts(wells: pl.DataFrame, measure: str) -> None:
    """Stops if controls of two names differ, by a tenth of their plate's range or more."""
    for group in wells.drop_nulls("value").partition_by(ALIKE):
        values = group["value"].to_numpy()
        span = float(np.ptp(values)) or 1.0

        def describe(difference: float, span: float = span) -> str:
            return f"has a {measure} of {difference * span:+.3g}"

        require_alike_controls(group.rows(named=True), values / span, describe)


def _fit_series(wells: pl.DataFrame, unit: str, ceiling: float) -> tuple[Crossing, dict[str, float]]:
    """The EC50, and the other parameters if the Hill curve gave it. A statement includes the ``unit``."""
    doses, values = wells["dose"].to_numpy(), wells["value"].to_numpy()
    is_dosed = doses > 0
    if len(np.unique(doses[is_dosed])) < FEWEST_DOSES or len(doses) <= 4:
        return Crossing(None, "is undetermined, as too few wells have a value"), {}
    # Scaled to fall from 1 to about 0, as a viability does.
    means = wells.group_by("dose").agg(pl.mean("value")).sort("dose")["value"].to_numpy()
    start, span = means[0], max(means - means[0], key=abs) or 1.0
    limit = ceiling if span > 0 else 0 if values.min() >= 0 else -np.inf
    responses = 1 - (values - start) / span
    # A share of so many cells varies by its binomial error at least.
    least = np.zeros(len(values))
    if ceiling < np.inf and "count" in wells:
        least = values * (ceiling - values) / wells["count"].fill_null(1).clip(1).to_numpy()
    curve = HillCurve.fit_four_parameters(doses, responses, 1 - (limit - start) / span, least / span**2)
    if not curve.has_trend(doses, responses):
        return Crossing(None, f"is not reached: no trend stands out up to {doses.max():.3g}{unit}"), {}
    crossing, shape = curve.half_effect(), {}
    if crossing.dose and curve.lacks_fit(doses[is_dosed], responses[is_dosed], responses[~is_dosed]):
        crossing = interpolate_crossing(doses[is_dosed], responses[is_dosed])
    elif crossing.dose:
        baseline, plateau = start + span * (1 - np.array([curve.top[0], curve.plateau[0]]))
        shape = {"hill_slope": curve.slope[0], "baseline": baseline, "plateau": plateau}
    return crossing if crossing.dose else Crossing(None, f"{crossing.statement}{unit}"), shape
