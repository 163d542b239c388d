"""An FCS file for the app: all its events, on its first two parameters."""

import polars as pl

from zoo.assays.base import Tables
from zoo.assays.scatter.flow.analysis import read_file
from zoo.assays.scatter.flow.panels import describe_axes
from zoo.assays.scatter.settings import ScatterSettings
from zoo.assays.viewing import MOST_DOTS, Chart, Preview, Row, Spot
from zoo.io.files import InputFile
from zoo.io.tables.cytometry import SCATTER, TIME


def preview_events(file: InputFile, settings: ScatterSettings) -> Preview:
    tables = read_file(file.path, settings).tables
    parameters = tables["parameters"].sort(
        pl.col("kind") != SCATTER, pl.col("kind") == TIME, maintain_order=True
    )
    axes = describe_axes({name: table.with_columns(file=0) for name, table in tables.items()})
    x, y = [*parameters["parameter"].unique(maintain_order=True), "event"][:2]

    events = tables["events"].with_row_index("id")
    caption = "Each dot is an event." if len(events) <= MOST_DOTS else "The dots are a sample of the events."
    chart = Chart(caption, "events", events, {}, events[x], events[y].to_frame(), ".", axes=axes)

    def find(row: Row, _: Tables) -> Spot:
        return Spot(0, int(row["event"]) - 1) if "event" in row else Spot()

    return Preview("file", 1, lambda _: chart, find)
