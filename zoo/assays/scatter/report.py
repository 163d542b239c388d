"""The report of ``cytozoo analyze scatter``."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from zoo.assays.base import Batch, Summary
from zoo.assays.scatter.decision_boundaries import KIND, boundary_section, draw_cells, list_kinds
from zoo.assays.scatter.device import Device
from zoo.assays.scatter.flow.panels import is_flow
from zoo.assays.scatter.flow.report import list_sections
from zoo.assays.scatter.settings import ScatterSettings
from zoo.report.figures import COLOURS, GREY, legend_entry, lump_names, panels, plot, shorten_name
from zoo.report.page import Block, Section

MOST_PANELS = 4
MOST_LINES = 24
MOST_BINS = 40
CELLS_IN_A_BIN = 60


def sections(batch: Batch[ScatterSettings], summary: Summary) -> list[Section]:
    if is_flow(batch.tables):
        return list_sections(batch, _describe_classes(batch))
    events, device = batch.tables["events"], Device(batch.settings)
    known = [name for name in ("label", "prediction") if name in events and events[name].count()]
    events = events.with_columns(
        (lump_names(events[known[0]].fill_null("none")) if known else pl.lit("cells")).alias(KIND)
    )
    cells = events.filter("kept")
    found = [_counts_section(batch), *_waveform_sections(batch)]
    if len(cells):
        found += [
            Section("Cells", [_plot_cross_section(cells, device), _plot_scatter(cells)]),
            *boundary_section(cells, batch.settings.classifier),
            Section("Over time", [_plot_time_course(events, batch.tables["recordings"])]),
        ]
    return found


def _counts_section(batch: Batch[ScatterSettings]) -> Section:
    events, recordings = batch.tables["events"], batch.tables["recordings"]
    shown = ["duration_s", "events", "cells", "events_per_s", "noise", "forward_scatter", "x_um", "y_um"]
    blocks: list[Block] = [
        f"{events['kept'].sum():,} of {len(events):,} events are kept as cells. Scatter, place and speed are "
        "medians. Speed gives |y|, so between runs a change in the pump's rate passes for a change in |y|.",
        recordings.select("file", *shown, "velocity_m_s"),
    ]
    if len(dropped := events.filter(~pl.col("kept"))):
        blocks.append(dropped.group_by("reason").len("events").sort("reason"))
    return Section("Counts", [*blocks, *_describe_classes(batch)])


def _describe_classes(batch: Batch[ScatterSettings]) -> list[Block]:
    if "classes" not in batch.tables:
        return []
    return [
        f"Classes by {batch.settings.classifier}. The corrected share undoes its known errors.",
        batch.tables["classes"].select(pl.exclude(set(batch.samples.columns) - {"file"})),
    ]


def _waveform_sections(batch: Batch[ScatterSettings]) -> list[Section]:
    for file in batch.samples["file"]:
        if preview := batch.previews(file):
            events = batch.tables["events"].filter(file=file)
            nearest = int(np.abs(events["time_s"].to_numpy() - preview["edges_s"][0]).argmin())
            cell = events.row(nearest, named=True)
            return [Section("Waveform", [_plot_waveform(preview, cell)])]
    return []


@plot(9.8, 3.2)
def _plot_waveform(figure: Figure, preview: Mapping[str, np.ndarray], cell: dict) -> str:
    wide, close = panels(figure, 1, 2, top=0.3, gaps=(0.6, 0), width_ratios=[1, 1.25])
    seconds, raw = preview["raw"]
    wide.plot(seconds, raw, color=GREY, linewidth=0.4, label="as recorded")
    wide.plot(seconds, preview["baseline"], color=COLOURS[1], linewidth=1, label="baseline")
    wide.axvspan(*preview["event"][0, [0, -1]], color=COLOURS[0], alpha=0.15, linewidth=0)
    wide.set(xlabel="time (s)", ylabel="forward scatter")
    wide.ticklabel_format(axis="x", useOffset=False)
    wide.legend(ncols=2, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)
    edges, height = 1e3 * (preview["edges_s"] - cell["time_s"]), cell["forward_scatter"]
    close.plot(
        1e3 * (preview["event"][0] - cell["time_s"]), preview["event"][1], ".-", markersize=2, linewidth=0.7
    )
    close.axhline(height, color=GREY, linestyle=":", linewidth=1)
    for number, (rise, fall) in enumerate(edges.reshape(-1, 2), start=1):
        close.axvspan(rise, fall, color=COLOURS[4], alpha=0.18, linewidth=0)
        close.text((rise + fall) / 2, 1.25 * height, f"W{number}\n{1e3 * (fall - rise):.0f} µs", ha="center")
    close.set(xlabel="time from the first edge (ms)", ylim=(-0.3 * height, 1.55 * height))
    y = "" if cell["y_um"] is None else f", |y| = {cell['y_um']:.1f} µm"
    close.set_title(f"x = {cell['x_um']:.1f} µm, {cell['velocity_m_s']:.3f} m/s{y}")
    return f"A typical cell of {cell['file']}. The peaks' widths give x, and their pace gives the speed."


@plot()
def _plot_cross_section(figure: Figure, cells: pl.DataFrame, device: Device) -> str:
    kinds = list_kinds(cells)[:MOST_PANELS]
    width, half = device.settings.channel_width_um, device.settings.channel_height_um / 2
    figure.set_figheight(max(3.4, 1.5 * len(kinds)))
    column = panels(figure, len(kinds), left=0.6, top=0.3, squeeze=False, sharex=True)[:, 0]
    for axes, kind in zip(column, kinds, strict=True):
        own = cells.filter(pl.col(KIND) == kind)
        *_, image = axes.hist2d(
            own["x_um"], own["y_um"], (50, 22), range=[[0, width], [0, half]], cmap="magma"
        )
        figure.colorbar(image, label="cells", pad=0.02)
        axes.set(title=shorten_name(kind, 40), ylabel="|y| (µm)")
    column[-1].set(xlabel="x (µm)")
    return "Density over half of the channel's cross-section. The sign of y cannot be known."


@plot()
def _plot_scatter(figure: Figure, cells: pl.DataFrame) -> str:
    draw_cells(panels(figure), cells, list_kinds(cells), ["x_um", "forward_scatter"])
    return "Forward scatter against place."


@plot(9.8, 3.2)
def _plot_time_course(figure: Figure, events: pl.DataFrame, recordings: pl.DataFrame) -> str:
    rate, speed = panels(figure, 1, 2)
    kinds, durations = list_kinds(events), dict(recordings.select("file", "duration_s").rows())
    lines = {}
    runs = events.select("file", KIND, "time_s", "velocity_m_s").partition_by("file")
    for run in runs[:: 1 + (len(runs) - 1) // MOST_LINES]:
        bins = int(np.clip(len(run) // CELLS_IN_A_BIN, 1, MOST_BINS))
        step = durations[run["file"][0]] / bins
        binned = run.group_by(bin=pl.col("time_s") // step).agg(pl.len(), pl.median("velocity_m_s"))
        binned = pl.DataFrame({"bin": np.arange(bins, dtype=float)}).join(binned, "bin", "left").sort("bin")
        colour = COLOURS[kinds.index(run[KIND][0])] if "label" in events else None
        style = {"color": colour, "linewidth": 1, "marker": ".", "markersize": 4}
        (lines[run[KIND][0]],) = rate.plot(
            (binned["bin"] + 0.5) * step, binned["len"].fill_null(0) / step, **style
        )
        speed.plot((binned["bin"] + 0.5) * step, binned["velocity_m_s"], **style)
    rate.set(xlabel="time (s)", ylabel="events a second", xlim=(0, None), ylim=(0, 1.1 * rate.get_ylim()[1]))
    if "label" in events:
        rate.legend(lines.values(), map(legend_entry, lines), ncols=3, loc="lower left")
    speed.set(xlabel="time (s)", ylabel="median speed (m/s)", xlim=(0, None))
    which = "each recording" if len(runs) <= MOST_LINES else f"some of the {len(runs):,} recordings"
    return f"A line for {which}. A falling rate is settling or a clog; a moving speed is the pump."
