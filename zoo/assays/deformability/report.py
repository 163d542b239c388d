"""The report of ``cytozoo analyze deformability``."""

from collections.abc import Mapping

import cv2
import numpy as np
import polars as pl

from zoo.assays.base import Batch, Summary
from zoo.assays.deformability import plots
from zoo.assays.deformability.density import Line, plot_densities
from zoo.assays.deformability.elasticity import MODULUS, WHY, find_isoelastics, find_median_modulus
from zoo.assays.deformability.recording import SHIFT_BITS, to_subpixels
from zoo.assays.deformability.settings import DeformabilitySettings
from zoo.report.figures import thin_rows
from zoo.report.page import Block, Picture, Section

MOST_PICTURES = 24
STORED_AXES, OWN_AXES = ("area_um", "deform"), ("area_um2", "deformability")
PICTURE_WIDTH_PX = 880
OUTLINE, BORDER = (0, 200, 255), (255, 190, 60)  # blue, green, red
QUALITIES = {
    "file": "file",
    "label": "label",
    "frames": "frames",
    "cells": "cells",
    "kept_cells": "kept",
    "size_outliers": "size outliers",
    "speed_um_per_frame": "speed (µm a frame)",
    "speed_mm_s": "speed (mm/s)",
    "edge_width_um": "edge width (µm)",
    "channel_width_um": "channel (µm)",
    "flow_rate_ul_s": "flow rate (µl/s)",
    "medium": "medium",
    "temperature_c": "temperature (°C)",
    "viscosity_mpa_s": "viscosity (mPa s)",
}


def sections(batch: Batch[DeformabilitySettings], summary: Summary) -> list[Section]:
    label = pl.col("label").fill_null("no label") if "label" in batch.tables["cells"] else pl.lit("all")
    cells, tracks = (batch.tables[name].filter("kept") for name in ("cells", "tracks"))
    cells, tracks = cells.with_columns(condition=label), tracks.with_columns(condition=label)
    in_channel = cells.drop_nulls("ar_r1")
    found = [] if cells.height else [Section("Cells", ["None passed the filters."])]
    is_stored = (
        pl.all_horizontal(pl.col(STORED_AXES).is_not_null())
        if {*STORED_AXES} <= {*cells.columns}
        else pl.lit(False)
    )
    if (events := cells.filter(is_stored)).height:
        found.append(_describe_events(events, batch))
    if tracks.height:
        found += _show_example(batch, tracks)
    if in_channel.height:
        passages = tracks.join(in_channel, ["file", "cell_id"], "semi", maintain_order="left")
        curves = plots.plot_population(passages, batch.settings.zones_um)
        means = in_channel.group_by("condition", maintain_order=True).agg(
            pl.len().alias("cells"), pl.mean(*plots.FEATURES, "radius_um")
        )
        features = plots.plot_features(in_channel)
        found += [Section("All cells", [curves]), Section("Features", [features, means])]
    if (others := cells.filter(pl.col("ar_r1").is_null(), ~is_stored).drop_nulls(list(OWN_AXES))).height:
        found.append(Section("Shapes", plot_densities(others, OWN_AXES, lambda _: [])))
    if "shares" in batch.tables:
        found.append(Section("Classes", [batch.tables["shares"]]))
    return [*found, _recordings_section(batch)]


def _describe_events(events: pl.DataFrame, batch: Batch[DeformabilitySettings]) -> Section:
    """By their stored features, as DCscope shows them. Without labels, each file is a group."""
    if "label" not in events:
        stems = pl.col("file").str.extract(r"([^/\\]*?)(\.\w+)?$")
        are_distinct = events.select(stems.n_unique() == pl.n_unique("file")).item()
        events = events.with_columns(condition=stems if are_distinct else "file")

    def find_lines(rows: pl.DataFrame) -> list[Line]:
        recordings = batch.tables["recordings"].join(rows, "file", "semi")
        return find_isoelastics(recordings, batch.settings.lookup_table)

    medians = events.group_by("condition", maintain_order=True).agg(
        pl.len().alias("events"),
        pl.median(*STORED_AXES),
        find_median_modulus(),
        with_modulus=pl.count(MODULUS),
    )
    blocks: list[Block] = [
        *plot_densities(events, STORED_AXES, find_lines),
        "The kept events' medians:",
        medians,
    ]
    if len(reasons := events.drop_nulls(WHY).group_by(WHY, maintain_order=True).len("events")):
        blocks += ["The kept events that have no Young's modulus:", reasons]
    return Section("Deformation against area", blocks)


def _show_example(batch: Batch[DeformabilitySettings], tracks: pl.DataFrame) -> list[Section]:
    file = tracks["file"][0]
    previews = batch.previews(file)
    number = int(previews["cell_id"])
    is_it = (pl.col("file") == file) & (pl.col("cell_id") == number)
    grey = previews["snapshots"]
    zoom = max(1, round(2 * PICTURE_WIDTH_PX / grey.shape[1]))  # so that an outline is finer than the pixels
    grey = cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    canvas, outlines = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), to_subpixels(previews["outlines"] * zoom)
    cv2.polylines(canvas, list(outlines), True, OUTLINE, 2, cv2.LINE_AA, SHIFT_BITS)
    blocks: list[Block] = [_encode_picture(canvas, f"Cell {number} of {file}, with its outlines.")]
    cell, track = batch.tables["cells"].filter(is_it).row(0, named=True), tracks.filter(is_it)
    if cell["kept"] and cell["ar_r1"] is not None:
        blocks.append(plots.plot_track(track, cell, batch.settings.zones_um))
    return [Section("One cell", blocks)]


def _recordings_section(batch: Batch[DeformabilitySettings]) -> Section:
    recordings = batch.tables["recordings"]
    shown = recordings.select(name for name in QUALITIES if name in recordings)
    blocks: list[Block] = [
        "Speed is the cells' mean within the channel. The width of their edges grows as focus is lost.",
        recordings.select(column.alias(QUALITIES[column.name]) for column in shown if column.count()),
    ]
    if (dropped := batch.tables["cells"].filter(~pl.col("kept"))).height:
        counts = dropped.group_by("file", "reason", maintain_order=True).len()
        blocks += ["The cells that each filter dropped:", counts.pivot("reason", index="file").fill_null(0)]
    for row in thin_rows(recordings.filter(pl.col("frames") > 0), MOST_PICTURES).iter_rows(named=True):
        zones_um = None if row["channel_start_um"] is None else batch.settings.zones_um
        marks = " Lines mark the channel's axis and zones, and the arrow the flow." if zones_um else ""
        canvas = _draw_first_frame(batch.previews(row["file"]), zones_um)
        blocks.append(_encode_picture(canvas, f"The first frame of {row['file']}.{marks}"))
    return Section("Recordings", blocks)


def _draw_first_frame(previews: Mapping[str, np.ndarray], zones_um: list[float] | None) -> np.ndarray:
    canvas = cv2.cvtColor(previews["first"], cv2.COLOR_GRAY2BGR)
    if zones_um:
        entrance, further = previews["axis"]
        places = entrance + (further - entrance) * np.cumsum([0, *zones_um])
        corners = [(round(place.real), round(place.imag)) for place in places]
        cv2.arrowedLine(canvas, corners[0], corners[-1], BORDER, 1, cv2.LINE_AA, tipLength=0.02)
        for x, _ in corners:
            cv2.line(canvas, (x, 0), (x, len(canvas)), BORDER, 1)
    return canvas


def _encode_picture(canvas: np.ndarray, caption: str) -> Picture:
    content = cv2.imencode(".jpg", canvas, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()
    return Picture(content, caption, "jpeg", PICTURE_WIDTH_PX)
