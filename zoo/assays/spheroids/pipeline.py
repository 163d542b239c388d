"""``cytozoo analyze spheroids``: from images or tables to curves, forecasts and effects."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import polars as pl

from zoo.assays.base import Assay, Batch, Dataset, Findings, Summary
from zoo.assays.checkpoints import OUTLINERS, hashes
from zoo.assays.spheroids.agreement import agreement_metrics, compare_with_truth
from zoo.assays.spheroids.doses import dose_table, with_relative
from zoo.assays.spheroids.effects import effects_table, treatments_table
from zoo.assays.spheroids.exports import import_table
from zoo.assays.spheroids.flags import LEAVES_BAND, WELL
from zoo.assays.spheroids.forecasting import Outcome, forecast
from zoo.assays.spheroids.measuring import measure
from zoo.assays.spheroids.pairing import gather, is_image
from zoo.assays.spheroids.planning import forecast_table, leaves_band, plan, target_of
from zoo.assays.spheroids.plate import assemble, published
from zoo.assays.spheroids.settings import CONTROLS, SpheroidSettings
from zoo.assays.spheroids.wells import FACTS, GROUP, Well, wells_of
from zoo.errors import listed
from zoo.io.files import InputFile
from zoo.io.images import IMAGE_SUFFIXES
from zoo.io.tables import TABLE_SUFFIXES
from zoo.pretrained.forecaster import Forecast


def analyze(file: InputFile, settings: SpheroidSettings, folder: Path) -> Findings:
    return measure(file, settings, folder) if is_image(file.path) else import_table(file, settings)


def summarize(batch: Batch[SpheroidSettings]) -> Summary:
    settings, notes = batch.settings, list[str]()
    sizes = assemble(batch, notes)
    tables = {"sizes": published(sizes)}
    wells = wells_of(sizes.with_columns(tables["sizes"]), settings.response)
    outcomes = forecast(wells, settings)
    tables["wells"] = _wells_table(sizes, wells, outcomes, target_of(settings, wells))
    if outcomes:
        tables["forecast"] = forecast_table(outcomes)
    if len(effects := effects_table(wells, outcomes, settings)):
        tables["effects"] = with_relative(effects)
    if effects["treated"].any():
        tables["treatments"] = treatments_table(effects)
        if len(lacking := effects.drop_nulls("reason").unique(WELL, maintain_order=True)):
            notes.append(
                f"Left out of a comparison: {listed(lacking['well'])}. effects.csv gives the reasons."
            )
        if len(doses := dose_table(tables["effects"])):
            tables["dose_response"] = doses
    elif sizes["treated"].any():
        notes.append(
            "No effect can be given. It takes a scan after the treatment, and either untreated wells, which "
            "controls= names, or forecaster= with treated_at_hours=."
        )
    metrics = None
    if settings.truth:
        tables["agreement"] = compare_with_truth(sizes, settings.truth, notes)
        metrics = agreement_metrics(tables["agreement"])
    return Summary(_overview(tables), tables, [*notes, *_cautions(tables["wells"], outcomes)], metrics)


def checkpoints(settings: SpheroidSettings) -> dict[str, str]:
    forecaster = None if settings.forecaster == CONTROLS else settings.forecaster
    return hashes(settings.segmenter, kind=OUTLINERS) | hashes(forecaster, kind="forecasting")


def _wells_table(
    sizes: pl.DataFrame, wells: list[Well], outcomes: dict[Well, Outcome], target: float | None
) -> pl.DataFrame:
    kept = pl.col("kept")
    table = sizes.group_by(WELL, maintain_order=True).agg(
        pl.first(*FACTS[2:], "unit"),
        scans=kept.sum(),
        first_value=pl.col("value").filter(kept).first(),
        last_hours=pl.col("hours").filter(kept).last(),
        last_value=pl.col("value").filter(kept).last(),
        flags=pl.col("flags")
        .str.split("; ")
        .explode()
        .drop_nulls()
        .unique(maintain_order=True)
        .str.join("; "),
    )
    # One name for the wells that are alike, so that a comparison pools no doses or densities.
    amount = pl.concat_str(
        pl.col("dose").cast(pl.String).str.strip_suffix(".0"), "dose_unit", separator=" ", ignore_nulls=True
    )
    varied = [name for name in GROUP[1:] if table[name].n_unique() > 1]
    parts = ["treatment", pl.when(pl.col("dose") > 0).then(amount), *varied]
    table = table.with_columns(arm=pl.concat_str(parts, separator=", ", ignore_nulls=True).replace("", None))
    if outcomes:
        rows: list[dict[str, Any]] = [
            {
                "forecast": True,
                "reason": None,
                "leaves_band": leaves_band(well, own),
                **plan(well, own, target),
            }
            if isinstance(own := outcomes[well], Forecast)
            else {"forecast": False, "reason": own, "leaves_band": None}
            for well in wells
        ]
        added = pl.DataFrame(rows, infer_schema_length=None).cast(
            {"reason": pl.String, "leaves_band": pl.Boolean}
        )
        strays = pl.when(pl.col("leaves_band") & ~pl.col("treated")).then(pl.lit(LEAVES_BAND))
        table = table.hstack(added.with_columns(pl.col("^.*_hours$").cast(pl.Float64))).with_columns(
            flags=pl.concat_str(pl.col("flags").replace("", None), strays, separator="; ", ignore_nulls=True)
        )
    return table.with_columns(pl.col("flags").replace("", None))


def _cautions(wells: pl.DataFrame, outcomes: dict[Well, Outcome]) -> list[str]:
    flagged = wells.select("well", pl.col("flags").str.split("; ")).explode("flags").drop_nulls()
    notes = [
        f"{flag.capitalize()}: {listed(names)}."
        for flag, names in flagged.group_by("flags", maintain_order=True).all().rows()
    ]
    refused, assumed = defaultdict(list), defaultdict(list)
    for well, own in outcomes.items():
        if isinstance(own, str):
            refused[own].append(well.facts["well"])
        elif own.line and not well.facts["cell_line"]:
            assumed[own.line].append(well.facts["well"])
    for line, names in assumed.items():
        notes.append(f"No line is named for {listed(names)}. Their forecast holds only if it is {line}.")
    for reason, names in list(refused.items())[:3]:
        notes.append(f"No forecast for {listed(names)}: {reason}.")
    if len(refused) > 3:
        notes.append(
            f"In all, {sum(map(len, refused.values()))} wells have no forecast. wells.csv gives each reason."
        )
    return notes


def _overview(tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
    if "dose_response" in tables:
        shown = tables["dose_response"].select(
            "plate", "cell_line", "condition", "treatment", "measure", "statement"
        )
    elif "treatments" in tables:
        shown = tables["treatments"].drop("hours", "p_value")
    else:
        shown = tables["wells"].select(
            "plate",
            "well",
            "scans",
            "last_hours",
            "last_value",
            "unit",
            pl.col("^(target|hypoxia)_hours$"),
            "flags",
        )
    return shown.select(column for column in shown if column.count())


ASSAY = Assay(
    "Spheroids",
    SpheroidSettings,
    (*IMAGE_SUFFIXES, *TABLE_SUFFIXES),
    analyze,
    summarize,
    checkpoints,
    gather,
    datasets={"curves": Dataset("sizes")},
)
