"""For the app: a picture with its spheroid's outline, or a table's growth curves, a well at a time."""

import numpy as np
import polars as pl

from zoo.assays.base import Tables
from zoo.assays.editing import correct_labels, edits_of
from zoo.assays.spheroids.imaging.measuring import (
    correct_well,
    find_channel,
    measure_well,
    outline_well,
    read_scan,
)
from zoo.assays.spheroids.imaging.organoids import measure_field, outline_organoids
from zoo.assays.spheroids.readers.exports import import_table
from zoo.assays.spheroids.readers.growth_tables import SQUARE_MICROMETRES
from zoo.assays.spheroids.response.effects import add_size_effects
from zoo.assays.spheroids.settings import SpheroidSettings
from zoo.assays.viewing import (
    Channels,
    Chart,
    Field,
    PlateViewer,
    Preview,
    PreviewCacheKey,
    Row,
    Sample,
    Spot,
    Viewer,
    find_closest,
)
from zoo.errors import UserError
from zoo.io.files import InputFile
from zoo.io.image_formats.stack import COLOURS
from zoo.io.images import is_image
from zoo.plates.treatments import well_key

MEASURED = 1
"""The label of the spheroid whose size counts."""
_AREA = pl.when(pl.col("unit") == SQUARE_MICROMETRES).then("value").alias("area_um2")


def preview(file: InputFile, settings: SpheroidSettings) -> Preview:
    if is_image(file.path):
        usual = None if settings.objects == "all" else MEASURED
        return Preview(
            "image", 1, lambda _: _view_image(file, settings), lambda row, _: Spot(0, row.get("id", usual))
        )
    if (sizes := import_table(file, settings).tables.get("sizes")) is None:
        raise UserError(f"{file.path} is a plate map. Give it under Plate map, and not as an input.")
    wells = sizes.sort("hours").with_columns(_AREA).partition_by("plate", "well", maintain_order=True)

    def view(index: int) -> Chart:
        scans = wells[index].with_row_index("id")
        place = {"file": str(file.path), **_locate_well(scans)}
        axis = scans["metric"][0] + "".join(f" ({unit})" for unit in scans["unit"].head(1).drop_nulls())
        curve = scans["value"].alias(axis).to_frame()
        return Chart(f"Well {place['well']}", "sizes", scans, place, scans["hours"], curve, "o-")

    def find(row: Row, tables: Tables) -> Spot:
        is_named = well_key(pl.col("well")) == well_key(pl.lit(str(row.get("well"))))
        named = [index for index, scans in enumerate(wells) if len(scans.filter(is_named))] or [0]
        index = next(
            (at for at in named if str(row.get("plate")).endswith(str(wells[at]["plate"][0]))), named[0]
        )
        return Spot(
            index, None if row.get("hours") is None else find_closest(view(index).objects, row, "hours")
        )

    return Preview("well", len(wells), view, find)


def _view_image(file: InputFile, settings: SpheroidSettings) -> Field:
    _, picture, grey = scan = read_scan(file, settings)
    slow, channel = PreviewCacheKey.ignoring(file, settings, "pixel_size_um"), find_channel(picture, settings)
    if settings.objects == "all":
        labels, quality = slow.remember("labels", 0, lambda: outline_organoids(grey, settings))
        (labels,), corrected = correct_labels(labels[None], edits_of(file), channel)
        tables = measure_field(scan, labels, quality, settings).tables
        shown = "objects", tables["objects"]
    else:
        outlines = slow.remember("labels", 0, lambda: outline_well(picture, grey, settings))
        outlines = correct_well(outlines, file, channel)
        labels, corrected = outlines.labels, outlines.corrected
        tables = measure_well(file, scan, outlines, settings).tables
        shown = "sizes", _list_spheroids(tables["sizes"], labels)
    # Another folder may be another plate, with a well of the same name.
    place = {"file": str(file.path.parent), **_locate_well(tables["sizes"])}
    return Field(
        f"Well {place['well']}",
        *shown,
        place,
        grey[None],
        labels[None],
        settings.chosen_segmenter,
        Channels(picture.channels[:, None], picture.names, channel, picture.names == COLOURS),
        settings.pixel_size_um or picture.pixel_size_um,
        corrected=corrected,
    )


def _list_spheroids(size: pl.DataFrame, labels: np.ndarray) -> pl.DataFrame:
    measures = size.select("value", _AREA, "area_px", "x_px", "y_px", "kept", "reason", id=MEASURED)
    others = pl.DataFrame({"id": np.unique(labels[labels > MEASURED])})
    others = others.with_columns(kept=False, reason=pl.lit("not the main spheroid"))
    return pl.concat([measures, others], how="diagonal_relaxed")


def _locate_well(rows: pl.DataFrame) -> dict[str, str]:
    return {name: rows[name][0] for name in ("plate", "well") if rows[name][0] is not None}


def _list_wells(tables: Tables, settings: Row) -> pl.DataFrame:
    if "effects" not in tables:
        return tables["wells"]
    return add_size_effects(tables["wells"], tables["effects"], settings.get("response"))


VIEWER = Viewer(
    preview,
    Sample(
        {"controls": "4", "replicates": "3", "doses_um": "[10]", "step_hours": "42", "treated_at_hours": "0"},
        "images",
        {"pixel_size_um": "5", "plate_map": "{folder}/plate_map.csv"},
    ),
    plotted=("sizes", "hours", "area_um2"),
    compared=("wells", {"value": "last_value", "by": "arm"}),
    first=("plate_map", "controls", "treated_at_hours", "pixel_size_um", "objects"),
    models={
        "segmenter": ("auto", "unet.spheroid", "unet.organoid"),
        "refine": ("sam2.tiny",),
        "forecaster": ("controls", "growth_cnn.melanoma"),
    },
    plate=PlateViewer(
        {"sizes": "Scans", "objects": "Organoids"}, "zoo.assays.spheroids.report", wells=_list_wells
    ),
    remedies={"Take each picture as a well of its own": {"pattern": "{well}"}},
)
