"""The report of ``cytozoo analyze spheroids``."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import cv2
import numpy as np
import polars as pl

from zoo.assays.base import Batch, Summary
from zoo.assays.spheroids import plots
from zoo.assays.spheroids.imaging.previews import FIELD_PX, THUMBNAIL_PX
from zoo.assays.spheroids.readers.growth_tables import PIXELS, SQUARE_MICROMETRES
from zoo.assays.spheroids.response.effects import add_size_effects, select_size_effects
from zoo.assays.spheroids.settings import SpheroidSettings
from zoo.plates.dose_tables import SERIES, select_controls
from zoo.plates.treatments import WELL
from zoo.report.page import Block, Picture, Section, describe_limit, drop_empty_columns
from zoo.report.plates import heat_map
from zoo.report.quality import report_flagged
from zoo.report.wording import format_count

MOST_PLATES, MOST_DOSE_CURVES, MOST_STRIPS = 4, 12, 384
SCANS_PER_STRIP, MOST_FIELDS = 5, 96
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def sections(batch: Batch[SpheroidSettings], summary: Summary) -> list[Section]:
    tables = batch.tables
    found = [_plates(tables, batch.settings.response), _curves(tables, batch.settings.treated_at_hours)]
    if "treatments" in tables:
        found.append(_effects(tables, batch.settings.response))
    if "dose_response" in tables:
        found.append(_doses(tables))
    if "shares" in tables:
        found.append(Section("Classes", [tables["shares"]]))
    if summary.metrics is not None:
        found.append(_agreement(tables["agreement"], summary.metrics))
    if "objects" in tables:
        found.append(_organoids(batch))
    elif "x_px" in tables["sizes"]:
        found.append(_outlines(batch))
    return [*_flagged(batch), *found, Section("Wells", [drop_empty_columns(tables["wells"])])]


def _flagged(batch: Batch[SpheroidSettings]) -> list[Section]:
    images = batch.tables.get("fields", batch.tables["sizes"]).select("file", *WELL, "hours", "flags", "kept")
    return report_flagged(images, lambda row: batch.previews(row["file"])["jpeg"].tobytes())


def _plates(tables: dict[str, pl.DataFrame], response: str | None) -> Section:
    sizes, wells = tables["sizes"], tables["wells"]
    plates = wells.sort("plate", "treated", "treatment", "dose", maintain_order=True).partition_by("plate")
    blocks: list[Block] = [
        f"{format_count(len(wells), 'well')} and {format_count(len(sizes), 'scan')}, "
        f"with {sizes['kept'].sum():,} kept." + describe_limit(MOST_PLATES, len(plates), "plates")
    ]
    for plate in plates[:MOST_PLATES]:
        if not plate["last_value"].count():
            continue
        name = plots.axis_label(sizes.join(plate.head(1), WELL, "semi", nulls_equal=True))
        blocks.append(heat_map(plate.with_columns(shade="last_value"), f"{name} at the last kept scan"))
        if "treatments" in tables:
            shaded = add_size_effects(plate, tables["effects"], response).rename({"effect_percent": "shade"})
            blocks.append(heat_map(shaded, "effect (%)", is_effect=True))
    return Section("Plate", blocks)


def _curves(tables: dict[str, pl.DataFrame], treated_at_hours: float | None) -> Section:
    sizes = tables["sizes"].with_columns(hypoxic_value=pl.coalesce("hypoxic_area_um2", "hypoxic_area_px"))
    blocks: list[Block] = []
    for scans in sizes.partition_by("metric", "unit")[:MOST_PLATES]:
        if not scans["kept"].any():
            blocks.append(f"No scan of {plots.axis_label(scans)} is kept. sizes.csv gives the reasons.")
            continue
        blocks.append(plots.growth_curves(scans, tables.get("forecast"), "", treated_at_hours))
        if scans["hypoxic_value"].count():
            blocks.append(plots.growth_curves(scans, tables.get("forecast"), "hypoxic_", treated_at_hours))
    if "forecast" in tables and (answers := tables["wells"].select("^(target|hypoxia)_.*hours$")).width:
        blocks += [
            "When each well is forecast to get there, with the earliest and latest times of its 90% band. "
            "An empty cell means not within the forecast.",
            drop_empty_columns(tables["wells"].select(WELL)).hstack(answers),
        ]
    return Section("Growth", blocks)


def _effects(tables: dict[str, pl.DataFrame], response: str | None) -> Section:
    sizes = select_size_effects(tables["effects"], response)
    untreated = sizes.filter(~pl.col("treated"))["affected"].drop_nulls()
    text = "The mean difference from what was expected without the drug, in percent, with its 95% interval."
    if len(untreated):
        text += (
            f" The same tests call an untreated well affected {untreated.sum()} times in {len(untreated)}."
        )
    caution = (
        "Size is not viability: a dying spheroid may swell. response= reads the effect on another column."
    )
    return Section("Drug effect", [text, drop_empty_columns(tables["treatments"]), caution])


def _doses(tables: dict[str, pl.DataFrame]) -> Section:
    curves = tables["dose_response"]
    columns = ["plate", "cell_line", "condition", "treatment", "measure", "hours", "wells", "statement"]
    blocks: list[Block] = [
        "IC50 leaves half of what was expected without the drug. GR50 halves the rate of growth, and so "
        "depends less on how long the wells were watched. Intervals are 95%."
        + describe_limit(MOST_DOSE_CURVES, len(curves), "curves"),
        drop_empty_columns(curves.select(columns)),
    ]
    blocks += [draw() for draw in islice(list_curves(tables), MOST_DOSE_CURVES)]
    return Section("Dose response", blocks)


def list_curves(tables: dict[str, pl.DataFrame]) -> Iterator[partial[Picture]]:
    effects = tables["effects"]
    dosed = effects.filter("treated", pl.col("dose") > 0)
    for curve in tables["dose_response"].iter_slices(1):
        series = dosed.join(curve, [*SERIES, "against"], "semi", nulls_equal=True)
        yield partial(plots.dose_curve, series, select_controls(series, effects), curve.row(0, named=True))


def _agreement(agreement: pl.DataFrame, metrics: dict[str, Any]) -> Section:
    text = (
        f"Over {metrics['scans']:,} scans, our sizes differ from the table's by "
        f"{metrics['bias_percent']:+.1f}% on average, and the mean absolute difference is "
        f"{metrics['mean_absolute_error_percent']:.1f}%. The worst:"
    )
    worst = agreement.sort(pl.col("error_percent").abs(), descending=True, maintain_order=True).head(5)
    worst = worst.select("file", "well", "hours", "value", "truth", "error_percent")
    return Section("Agreement with the instrument", [plots.bland_altman(agreement, metrics), text, worst])


def _outlines(batch: Batch[SpheroidSettings]) -> Section:
    wells = batch.tables["sizes"].partition_by(WELL)
    text = "Each well over time, at one scale, with up to two flagged scans. labels/ has every outline."
    strips = [_draw_strip(batch, scans) for scans in wells[:MOST_STRIPS]]
    return Section("Outlines", [text + describe_limit(MOST_STRIPS, len(wells), "wells"), *strips])


def _organoids(batch: Batch[SpheroidSettings]) -> Section:
    sizes, objects = batch.tables["sizes"], batch.tables["objects"]
    unit = SQUARE_MICROMETRES if sizes["total_area_um2"].count() else PIXELS
    blocks: list[Block] = [
        f"{objects['kept'].sum():,} of {len(objects):,} outlines count. Those that the border cuts take no "
        "part in the median area."
    ]
    for readout in ("count", "total_area", "median_area"):
        if readout != batch.settings.readout and sizes["hours"].n_unique() > 1:
            is_count, name = readout == "count", readout.replace("_", " ")
            value = pl.col(readout if is_count else f"{readout}_{unit}")
            scans = sizes.with_columns(
                value=value if readout == "median_area" else value / pl.col("fields"),
                metric=pl.lit(name),
                unit=pl.lit(None if is_count else unit),
            )
            blocks.append(plots.growth_curves(scans, None, "", batch.settings.treated_at_hours))
    shown = sizes.unique(WELL, keep="last", maintain_order=True)
    text = "One field of each well's last scan. labels/ has every outline."
    blocks.append(text + describe_limit(MOST_FIELDS, len(shown), "wells"))
    for scan in shown.head(MOST_FIELDS).iter_rows(named=True):
        facts = [scan["plate"], scan["well"], plots.treatment_name(scan), scan["flags"]]
        jpeg = batch.previews(scan["file"])["jpeg"].tobytes()
        blocks.append(Picture(jpeg, ", ".join(filter(None, facts)), "jpeg", FIELD_PX))
    return Section("Organoids", blocks)


def _draw_strip(batch: Batch[SpheroidSettings], scans: pl.DataFrame) -> Picture:
    flagged = scans["flags"].is_not_null().arg_true()[:2].to_list()
    even = np.linspace(0, len(scans) - 1, SCANS_PER_STRIP - len(flagged)).round().astype(int).tolist()
    shown = scans[sorted({*flagged, *even})]
    previews = [batch.previews(file) for file in shown["file"]]
    # A scan without a spheroid shows its whole picture, at no particular scale.
    widths = [
        int(own["width_px"]) if area else 0 for own, area in zip(previews, shown["area_px"], strict=True)
    ]
    strip = np.full((THUMBNAIL_PX + 14, len(shown) * THUMBNAIL_PX, 3), 255, np.uint8)
    for place, (preview, width, hours) in enumerate(zip(previews, widths, shown["hours"], strict=True)):
        tile = np.asarray(cv2.imdecode(preview["jpeg"], cv2.IMREAD_COLOR))
        scale = max(width / max(widths) if width else 1, 2 / min(tile.shape[:2]))
        tile = cv2.resize(tile, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        tile = tile[:THUMBNAIL_PX, : THUMBNAIL_PX - 2]
        top, left = ((THUMBNAIL_PX - side) // 2 for side in tile.shape[:2])
        strip[top : top + tile.shape[0], place * THUMBNAIL_PX + left :][:, : tile.shape[1]] = tile
        corner = (place * THUMBNAIL_PX + THUMBNAIL_PX // 3, THUMBNAIL_PX + 11)
        cv2.putText(strip, f"{hours:.4g} h", corner, _FONT, 0.36, (60, 60, 60), 1, cv2.LINE_AA)
    facts = scans.row(0, named=True)
    flags = [f"{flag} at {at:g} h" for flag, at in shown.drop_nulls("flags")["flags", "hours"].rows()[:2]]
    caption = ", ".join(filter(None, [facts["plate"], facts["well"], plots.treatment_name(facts), *flags]))
    jpeg = cv2.imencode(".jpg", strip, [cv2.IMWRITE_JPEG_QUALITY, 70])[1]
    return Picture(jpeg.tobytes(), caption, "jpeg", strip.shape[1])
