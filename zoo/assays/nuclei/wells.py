"""wells.csv: a row for each well and time point, which is one replicate of whatever follows."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl
import polars.selectors as cs

from zoo.assays.base import Batch, Summary
from zoo.assays.classifying import add_class_percents
from zoo.assays.nuclei.plate import LAYOUT, name_wells
from zoo.assays.nuclei.profiles import list_measures
from zoo.assays.nuclei.readout import read_out
from zoo.assays.nuclei.settings import NucleiSettings
from zoo.errors import listed
from zoo.io.files import natural_order
from zoo.io.tables.sample_sheet import with_samples
from zoo.plates.controls import mark_positive_controls, mark_treated, select_present
from zoo.plates.layout import add_layout, read_sheet_design, unify_dose_units
from zoo.plates.plate_maps import read_plate_map
from zoo.plates.treatments import WELL

SCAN = [*WELL, "time"]
_FAILED = "its images could not be used"


def summarize_wells(batch: Batch[NucleiSettings], summary: Summary) -> Summary:
    counts = batch.tables["counts"]
    if "well" not in counts or not counts["well"].count():
        return summary
    wells = _tabulate_wells(batch)
    summary = replace(summary, notes=[*summary.notes, *_describe_gaps(wells)])
    if batch.settings.truth is None:
        places = [name for name in SCAN if name == "well" or wells[name].n_unique() > 1]
        shown = cs.by_name("treatment", "dose", "dose_unit", "count", require_all=False)
        summary = replace(summary, overview=wells.select(*places, shown, cs.starts_with("percent_")))
    summary = replace(summary, tables=summary.tables | _respell_populations(batch) | {"wells": wells})
    return read_out(wells, batch.settings, summary) if batch.settings.readout else summary


def _describe_gaps(wells: pl.DataFrame) -> Iterator[str]:
    wells, is_counted = wells.filter(pl.col("missing_fields") > 0), pl.col("fields") > 0
    if len(short := wells.filter(is_counted)["well"].unique(maintain_order=True)):
        yield f"Some fields have no count in {listed(short)}. Compare count_per_field, not count."
    if len(lost := wells.filter(~is_counted)["well"].unique(maintain_order=True)):
        yield f"No field has a count in {listed(lost)}. wells.csv gives the reason."


def _respell_populations(batch: Batch[NucleiSettings]) -> dict[str, pl.DataFrame]:
    """populations.csv would take its wells from the samples, and so miss the plate map's spelling."""
    if "populations" not in batch.tables or "well" not in batch.samples:
        return {}
    table = batch.tables["populations"]
    samples = batch.samples.with_columns(name_wells(batch.samples, batch.settings.plate_map)["well"])
    return {"populations": with_samples(table, samples.drop(set(table.columns) - {"file"}, strict=False))}


def _tabulate_wells(batch: Batch[NucleiSettings]) -> pl.DataFrame:
    nuclei, count = batch.tables["nuclei"], pl.col("count")
    fields = _add_failed_fields(batch)
    totals = {
        "count": pl.when(count.count() > 0).then(count.sum()),
        "fields": count.count().cast(pl.Int64),
        "missing_fields": count.null_count().cast(pl.Int64),
        "flagged_fields": pl.col("flags").count().cast(pl.Int64),
        "count_per_field": count.mean(),
    }
    described = _list_descriptions(batch, fields, [*SCAN, *totals, "file", "field", "reason"])
    wells = fields.group_by(SCAN).agg(
        *(pl.when(own.drop_nulls().n_unique() == 1).then(own.max()) for own in map(pl.col, described)),
        **totals,
        reason=pl.when(count.count() == 0).then(pl.col("reason").drop_nulls().first()),
    )
    # A profile's hundreds of features begin with a capital, and are for pycytominer to aggregate.
    readout = (batch.settings.readout or "").removeprefix("median_")
    measures = [name for name in list_measures(nuclei) if not name[0].isupper() or name == readout]
    statistics = (
        nuclei.filter("kept")
        .group_by(SCAN)
        .agg(
            *(population.percent for population in batch.populations if population.table == "nuclei"),
            # Counts of foci are small numbers, whose median moves in steps.
            *(pl.mean(name).alias(f"mean_{name}") for name in measures if name.startswith("foci_c")),
            *(pl.col(name).fill_nan(None).median().alias(f"median_{name}") for name in measures),
        )
    )
    statistics = add_class_percents(statistics, nuclei.drop_nulls("well"), SCAN, batch.settings)
    order = {well: place for place, well in enumerate(sorted(wells["well"].unique(), key=natural_order))}
    return (
        wells.join(statistics, SCAN, "left", nulls_equal=True)
        .sort("plate", pl.col("well").replace_strict(order), "time")
        .select(*SCAN, *totals, *described, *statistics.columns[len(SCAN) :], "reason")
    )


def _list_descriptions(batch: Batch[NucleiSettings], fields: pl.DataFrame, taken: list[str]) -> list[str]:
    """The columns that come from the plate map and the sample sheet."""
    mapped = read_plate_map(batch.settings.plate_map).columns if batch.settings.plate_map else []
    names = dict.fromkeys([*LAYOUT, *mapped, *batch.samples.columns])
    return [name for name in names if name in fields and name not in taken]


def _add_failed_fields(batch: Batch[NucleiSettings]) -> pl.DataFrame:
    """The counts, and a row without one for each input that failed, at every time point of its plate."""
    counts, settings = batch.tables["counts"].drop_nulls("well"), batch.settings
    if "well" not in batch.failed:
        return counts
    failed = batch.failed.select(cs.by_name("file", *WELL, "role", require_all=False)).drop_nulls("well")
    if failed.is_empty():
        return counts
    counted = counts.select(cs.by_name(*WELL, *failed.columns, require_all=False), value="count")
    rows = name_wells(pl.concat([counted, failed], how="diagonal"), settings.plate_map)
    if settings.plate_map:  # for the wells of which no image is left
        sheet = read_sheet_design(batch.failed, settings.samples)
        rows = unify_dose_units(add_layout(rows.with_columns(hours=0), sheet, settings.plate_map, None, []))
        # The settings have been checked, but may name wells that have been excluded since.
        rows = mark_treated(rows, select_present(rows, settings.controls), False, [], needs_controls=False)
        rows = mark_positive_controls(rows, select_present(rows, settings.positive_controls))
    known = [own.name for own in rows if own.dtype == counts.schema.get(own.name)]
    rows = rows[len(counts) :].select(known)
    rows = rows.join(counts.select("plate", "time").unique(), "plate", "left", nulls_equal=True)
    fields = pl.concat([counts, rows.with_columns(reason=pl.lit(_FAILED))], how="diagonal")
    # A well that has a count keeps the part that it was given with it.
    return fields.with_columns((cs.by_name(LAYOUT, require_all=False) & cs.boolean()).first().over(WELL))
