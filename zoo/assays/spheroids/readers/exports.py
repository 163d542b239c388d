"""A table of sizes, to rows of sizes.csv."""

import polars as pl

from zoo.assays.base import Findings
from zoo.assays.spheroids.flags import MISSED, NO_SPHEROID, is_area
from zoo.assays.spheroids.readers.growth_tables import PIXELS, SQUARE_MICROMETRES, metric_and_unit, read_sizes
from zoo.assays.spheroids.settings import SpheroidSettings
from zoo.errors import UserError
from zoo.io.files import InputFile
from zoo.io.tables.reading import read_table
from zoo.plates.plate_maps import is_plate_map

# What an earlier sizes.csv holds that is worked out afresh.
_DERIVED = (
    *("file", "metric", "unit", "area_um2", "area_px", "hypoxic_area_um2", "hypoxic_area_px", "diameter_um"),
    *("x_px", "y_px", "spheroids", "touches_border", "hypoxia_threshold"),
    *("treated", "flags", "kept", "reason"),
)


def import_table(file: InputFile, settings: SpheroidSettings) -> Findings:
    table = read_table(file.path)
    try:
        sizes = read_sizes(table, settings.value, settings.well)
    except UserError:
        if is_plate_map(table) and not any("area" in column.lower() for column in table.columns):
            return Findings({}, notes=["This is a plate map, and is not used unless plate_map= names it."])
        raise
    metric, unit, factor = sizes.metric, sizes.unit, 1.0
    if unit is None and settings.unit:
        unit = metric_and_unit(f"area ({settings.unit})")[1]
        unit, factor = (SQUARE_MICROMETRES, 1e6) if unit == "mm2" else (unit, 1.0)
    if unit == PIXELS and settings.pixel_size_um:
        unit, factor = SQUARE_MICROMETRES, settings.pixel_size_um**2
    given, rows = pl.col("value"), sizes.table
    # Instruments write an area of zero where they found nothing.
    are_areas = is_area(pl.lit(unit, pl.String))
    is_empty = are_areas & (given <= 0)
    reason = pl.when(given.is_null()).then(pl.lit(MISSED)).when(is_empty).then(pl.lit(NO_SPHEROID))
    if "kept" in rows and "reason" in rows:
        reason = reason.when(pl.col("kept").str.to_lowercase() == "false").then("reason")
    fused = pl.col("fused") if "fused" in rows else pl.lit(None, pl.Float64)
    columns = rows.select(
        value=pl.when(~is_empty).then(given * factor),
        hypoxic=pl.col("hypoxic") * factor,
        metric=pl.lit("area" if metric == "value" and unit in (PIXELS, SQUARE_MICROMETRES) else metric),
        unit=pl.lit(unit, pl.String),
        spheroids=pl.when("several").then(2).cast(pl.Int64) if "several" in rows else pl.lit(None, pl.Int64),
        _fused=pl.when(are_areas).then(fused * factor),
        kept=reason.is_null(),
        reason=reason,
    )
    rows = rows.drop(*_DERIVED, "several", "fused", strict=False).with_columns(columns)
    return Findings({"sizes": rows}, notes=sizes.notes)
