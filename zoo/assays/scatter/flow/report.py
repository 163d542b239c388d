"""The report on FCS files: the panel, the gating strategy and the counts."""

from dataclasses import replace

import polars as pl
from matplotlib.figure import Figure

from zoo.assays.base import Batch
from zoo.assays.scatter.flow.analysis import HIERARCHY, trace_gates
from zoo.assays.scatter.flow.panels import list_keys, list_panel
from zoo.assays.scatter.settings import ScatterSettings
from zoo.io.tables.cytometry import FLUORESCENCE, SCATTER
from zoo.processing.scales import Axis
from zoo.report.figures import panels, plot, thin_rows
from zoo.report.page import Block, Section, describe_limit
from zoo.report.populations import MOST_BINNED, POPULATIONS, describe_population, draw_density

MOST_PLOTS = 4


def list_sections(batch: Batch[ScatterSettings], classes: list[Block]) -> list[Section]:
    tables = batch.tables
    shown = ["cytometer", "compensation", "duration_s", "events", "cells"]
    counts: list[Block] = [
        f"{tables['events']['kept'].sum():,} of {len(tables['events']):,} events are kept.",
        tables["recordings"].select(*list_keys(tables["recordings"]), *shown),
        *_tabulate_percents(batch),
        *classes,
    ]
    found = [Section("Counts", counts)]
    if batch.gates:
        pairs = zip(batch.gates, trace_gates(batch), strict=True)
        blocks = [
            describe_population(replace(own, rule=gate.rule), rows, gate.name) for gate, (own, rows) in pairs
        ]
        found.append(Section("Gates", [block for own in blocks for block in own]))
    if batch.populations:
        found.append(Section(POPULATIONS, []))
    return [*found, Section("Parameters", [*_plot_pairs(batch), list_panel(tables)])]


def _tabulate_percents(batch: Batch[ScatterSettings]) -> list[Block]:
    """A column for each gate and population, as FlowJo's table editor gives it."""
    keys = list_keys(batch.tables["recordings"])
    table = batch.tables["recordings"].select(keys)
    for name, column in HIERARCHY.items():
        for (own, parent), rows in batch.tables.get(name, pl.DataFrame(schema=[column, "parent"])).group_by(
            column, "parent", maintain_order=True
        ):
            table = table.with_columns(rows["percent"].alias(f"{own}, % of {parent or 'all'}"))
    return [table] * (table.width > len(keys))


def _plot_pairs(batch: Batch[ScatterSettings]) -> list[Block]:
    """Scatter, then fluorescence, two at a time. Of a pulse's measures, the area is drawn."""
    cells = thin_rows(batch.tables["events"], MOST_BINNED).filter("kept")
    pairs = []
    for kind, most in ((SCATTER, 1), (FLUORESCENCE, None)):
        own = batch.tables["parameters"].filter(kind=kind)
        is_named, detector = pl.col("marker").is_not_null(), pl.col("parameter").str.replace("-[AH]$", "")
        best = own.group_by(detector.alias("detector"), maintain_order=True).agg(
            pl.col("parameter").sort_by(~is_named & (pl.col("kind") == FLUORESCENCE), "parameter").first()
        )
        names = best["parameter"].to_list()
        names += names[:1] * (len(names) % 2) * (len(names) > 1)
        pairs += list(zip(names[::2], names[1::2], strict=False))[:most]
    drawn = [rows for pair in pairs if len(rows := pl.DataFrame([cells[name] for name in pair]).drop_nulls())]
    return [
        "The kept events of all files together." + describe_limit(MOST_PLOTS, len(drawn), "pairs"),
        *(_plot_pair(rows, *(batch.axes[name] for name in rows.columns)) for rows in drawn[:MOST_PLOTS]),
    ]


@plot()
def _plot_pair(figure: Figure, rows: pl.DataFrame, x: Axis, y: Axis) -> str:
    axes = panels(figure)
    draw_density(axes, rows[:, 0].to_numpy(), rows[:, 1].to_numpy(), (x.scale, y.scale))
    axes.set(xlabel=x.label, ylabel=y.label)
    return f"Across: {x.scale}. Up: {y.scale}."
