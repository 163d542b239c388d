"""With ``objects=all``: the count, total area and median area of the organoids in each field and scan."""

import polars as pl
import polars.selectors as cs

from zoo.assays.base import Tables
from zoo.assays.spheroids.flags import CUT, NO_SPHEROID
from zoo.assays.spheroids.readers.growth_tables import SQUARE_MICROMETRES
from zoo.plates.treatments import DESIGN, WELL

SCAN = [*WELL, "hours"]
FEWER_FIELDS = "fewer fields"
TOTALS = cs.matches("^(count|(total|median)_area_(um2|px))$")
_AREAS = ("area_um2", "area_px")
_OF_ONE_SPHEROID = ("x_px", "y_px", "touches_border")


def locate_objects(objects: pl.DataFrame, fields: pl.DataFrame) -> pl.DataFrame:
    """Gives each organoid its image's well, time and treatment."""
    places = fields.select("file", *SCAN, "field", "treated", *DESIGN)
    own = objects.drop(places.columns[1:], strict=False)
    return own.select("file").join(places, "file", "left", maintain_order="left").hstack(own.drop("file"))


def total_fields(tables: Tables) -> pl.DataFrame:
    """A row for each image. It has no plain area, so that a gate on that means the organoids."""
    fields = tables["sizes"].drop(TOTALS, "value", *_AREAS, *_OF_ONE_SPHEROID, strict=False)
    return _add_totals(fields, tables["objects"], ["file"])


def pool_fields(fields: pl.DataFrame, objects: pl.DataFrame, readout: str) -> pl.DataFrame:
    """A row for each scan. A sum's ``value`` is for one field, so that a lost field is no loss of growth."""
    scans = (
        fields.with_columns(fields=pl.col("kept").sum().over(SCAN).cast(pl.Int64))
        .with_columns(pl.col("_doubt").filter("kept").drop_nulls().first().over(SCAN))
        .sort("kept", descending=True, maintain_order=True)
        .unique(SCAN, keep="first", maintain_order=True)
        .drop(TOTALS, "field")
    )
    scans = _add_totals(scans, objects, SCAN)
    has_any = pl.col("count") > 0

    def read(column: str) -> pl.Expr:
        return pl.when(has_any).then(
            pl.col(column) / (1 if column.startswith("median") else pl.col("fields"))
        )

    measure = "total_area" if readout == "count" else readout
    is_empty = pl.col("kept") & ~has_any
    scans = scans.with_columns(read(f"{measure}_{unit}").alias(f"area_{unit}") for unit in ("um2", "px"))
    value = read("count") if readout == "count" else pl.coalesce(_AREAS)
    return scans.with_columns(
        value=value,
        metric=pl.lit(readout.replace("_", " ")),
        unit=pl.when(readout != "count").then("unit"),
        kept=pl.col("kept") & value.is_not_null(),
        reason=pl.when(is_empty)
        .then(pl.lit(NO_SPHEROID))
        .when("kept", value.is_null())
        .then(pl.lit(CUT))
        .otherwise("reason"),
    )


def flag_lost_fields(scans: pl.DataFrame) -> pl.DataFrame:
    """Fields differ in what they hold, so such a scan is less comparable with the well's others."""
    flag = pl.when("kept", pl.col("fields") < pl.max("fields").over(WELL)).then(pl.lit(FEWER_FIELDS))
    flags = pl.concat_str("flags", flag, separator="; ", ignore_nulls=True)
    return scans.with_columns(flags=flags.replace("", None))


def add_last_totals(wells: pl.DataFrame, scans: pl.DataFrame) -> pl.DataFrame:
    """Those of each well's last scan that could be counted. An empty one counts."""
    last = scans.filter(pl.col("count").is_not_null()).unique(WELL, keep="last")
    last = last.select(*WELL, TOTALS, counted_hours="hours")
    return wells.join(last, WELL, "left", nulls_equal=True, maintain_order="left")


def _add_totals(rows: pl.DataFrame, objects: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """An organoid that the border cuts covers part of the field, but its own size is unknown."""
    totals = (
        objects.filter("kept")
        .group_by(keys)
        .agg(
            pl.len().cast(pl.Int64).alias("count"),
            pl.col(_AREAS).sum().name.prefix("total_"),
            pl.col(_AREAS).filter(~pl.col("touches_border")).median().name.prefix("median_"),
        )
    )
    rows = rows.join(totals, keys, "left", nulls_equal=True, maintain_order="left")
    rows = rows.with_columns(pl.col("count", "^total_area_(um2|px)$").fill_null(0))
    is_calibrated = pl.col("unit") == SQUARE_MICROMETRES
    return rows.with_columns(pl.when("kept").then(TOTALS)).with_columns(
        pl.when(is_calibrated).then("total_area_um2")
    )
