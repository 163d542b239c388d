"""wells.csv: a summary of each well, and the notes that follow from it."""

from collections import defaultdict
from typing import Any

import polars as pl

from zoo.assays.spheroids.flags import LEAVES_BAND, LEFT_OUT
from zoo.assays.spheroids.forecast.controls import Outcome
from zoo.assays.spheroids.forecast.time_to_target import estimate_crossing_times, leaves_band
from zoo.assays.spheroids.wells import FACTS, Well
from zoo.errors import listed
from zoo.plates.treatments import GROUP, WELL
from zoo.pretrained.forecaster import Forecast

_MOST_REASONS_NOTED = 3


def wells_table(
    sizes: pl.DataFrame, wells: list[Well], outcomes: dict[Well, Outcome], target: float | None
) -> pl.DataFrame:
    """A well that the user left out has that reason for its flag."""
    kept, flags = pl.col("kept"), pl.col("flags").filter(~LEFT_OUT)
    table = sizes.group_by(WELL, maintain_order=True).agg(
        pl.first(*FACTS[2:], "unit"),
        scans=kept.sum(),
        first_value=pl.col("value").filter(kept).first(),
        last_hours=pl.col("hours").filter(kept).last(),
        last_value=pl.col("value").filter(kept).last(),
        flags=flags.str.split("; ").explode().drop_nulls().unique(maintain_order=True).str.join("; "),
        _left_out=pl.col("reason").filter(LEFT_OUT & ~kept.any()).first(),
    )
    flag = pl.coalesce("_left_out", "flags").replace("", None)
    table = table.with_columns(flags=flag, arm=_name_arms(table))
    if outcomes:
        columns = [_forecast_columns(well, outcomes[well], target) for well in wells]
        rows = pl.DataFrame(columns, infer_schema_length=None)
        is_stray = pl.col("leaves_band").cast(pl.Boolean) & ~pl.col("treated")
        strays = pl.when(is_stray).then(pl.lit(LEAVES_BAND))
        table = table.hstack(rows.with_columns(pl.col("^.*_hours$").cast(pl.Float64))).with_columns(
            pl.col("leaves_band").cast(pl.Boolean),
            reason=pl.coalesce("_left_out", "reason"),
            flags=pl.concat_str("flags", strays, separator="; ", ignore_nulls=True).replace("", None),
        )
    return table.drop("_left_out")


def list_cautions(table: pl.DataFrame, outcomes: dict[Well, Outcome]) -> list[str]:
    flagged = table.select("well", pl.col("flags").str.split("; ")).explode("flags").drop_nulls()
    notes = [
        f"{flag[0].upper()}{flag[1:]}: {listed(names)}."
        for flag, names in flagged.group_by("flags", maintain_order=True).all().rows()
    ]
    refused, assumed = defaultdict(list), defaultdict(list)
    for well, own in outcomes.items():
        if isinstance(own, str):
            refused[own if len(well.curve) else "no scan is kept"].append(well.facts["well"])
        elif own.line and not well.facts["cell_line"]:
            assumed[own.line].append(well.facts["well"])
    for line, names in assumed.items():
        notes.append(f"No line is named for {listed(names)}. Their forecast holds only if it is {line}.")
    for reason, names in list(refused.items())[:_MOST_REASONS_NOTED]:
        notes.append(f"No forecast for {listed(names)}: {reason}.")
    if len(refused) > _MOST_REASONS_NOTED:
        total = sum(map(len, refused.values()))
        notes.append(f"In all, {total} wells have no forecast. wells.csv gives each reason.")
    return notes


def _name_arms(table: pl.DataFrame) -> pl.Expr:
    """The experimental arm: a name that replicates share, so that a test pools no doses or densities."""
    dose = pl.col("dose").cast(pl.String).str.strip_suffix(".0")
    amount = pl.concat_str(dose, "dose_unit", separator=" ", ignore_nulls=True)
    varied = [name for name in GROUP[1:] if table[name].n_unique() > 1]
    parts = ["treatment", pl.when(pl.col("dose") > 0).then(amount), *varied]
    return pl.concat_str(parts, separator=", ", ignore_nulls=True).replace("", None)


def _forecast_columns(well: Well, outcome: Outcome, target: float | None) -> dict[str, Any]:
    if not isinstance(outcome, Forecast):
        return {"forecast": False, "reason": outcome, "leaves_band": None}
    verdict = {"forecast": True, "reason": None, "leaves_band": leaves_band(well, outcome)}
    return verdict | estimate_crossing_times(well, outcome, target)
