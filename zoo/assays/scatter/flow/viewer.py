"""An FCS file for the app, some thousand events at a time."""

import math

import polars as pl

from zoo.assays.base import Tables
from zoo.assays.scatter.flow.analysis import read_file
from zoo.assays.scatter.flow.panels import describe_axes
from zoo.assays.scatter.settings import ScatterSettings
from zoo.assays.viewing import Chart, Preview, Row, Spot
from zoo.io.files import InputFile
from zoo.io.tables.cytometry import SCATTER, TIME

EVENTS_IN_A_VIEW = 5000


def preview_events(file: InputFile, settings: ScatterSettings) -> Preview:
    tables = read_file(file.path, settings).tables
    parameters = tables["parameters"].sort(
        pl.col("kind") != SCATTER, pl.col("kind") == TIME, maintain_order=True
    )
    axes = describe_axes({name: table.with_columns(file=0) for name, table in tables.items()})
    x, y = [*parameters["parameter"].unique(maintain_order=True), "event"][:2]

    def view(block: int) -> Chart:
        events = tables["events"].slice(block * EVENTS_IN_A_VIEW, EVENTS_IN_A_VIEW).with_row_index("id")
        return Chart(
            "Each dot is an event.", "events", events, {}, events[x], events[y].to_frame(), ".", axes=axes
        )

    def find(row: Row, _: Tables) -> Spot:
        return Spot(*divmod(int(row["event"]) - 1, EVENTS_IN_A_VIEW)) if "event" in row else Spot()

    return Preview("block", max(1, math.ceil(len(tables["events"]) / EVENTS_IN_A_VIEW)), view, find)
