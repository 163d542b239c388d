"""What is in each well."""

import polars as pl

from zoo.assays.base import Batch
from zoo.assays.spheroids.response.untreated import describe_controls, mark_treated
from zoo.assays.spheroids.settings import SpheroidSettings
from zoo.errors import UserError, listed
from zoo.plates.control_names import mentions_control
from zoo.plates.plate_maps import read_plate_map
from zoo.plates.treatment_columns import read_design
from zoo.plates.treatments import DESIGN, MOLAR, WELL, Treatment, well_key, with_design_columns
from zoo.processing.encoders.base import as_table


def add_layout(sizes: pl.DataFrame, batch: Batch[SpheroidSettings], notes: list[str]) -> pl.DataFrame:
    """With ``DESIGN`` and ``treated``, null where nothing says. The plate map wins, then the sheet."""
    settings = batch.settings
    if "_source" in sizes:  # images have none of their own, so these are the sheet's
        sizes = sizes.drop(DESIGN, strict=False)
    sizes = _overlaid(with_design_columns(sizes), _from_sheet(batch), ["file"])
    sizes = sizes.with_columns(_key=well_key(pl.col("well")))
    if settings.plate_map:
        sizes = _mapped(sizes, settings.plate_map, notes)
    # A table may give a drug only for the time in which it was in the well.
    fields = Treatment._fields
    kinds = sizes.select(fields).unique()
    kinds = kinds.with_columns(
        _has_drug=pl.Series([not Treatment(*row).is_untreated for row in kinds.rows()])
    )
    sizes = sizes.join(kinds, fields, "left", nulls_equal=True, maintain_order="left")
    dosed_last = [
        pl.col(name).sort_by("_has_drug", "dose", "hours").drop_nulls().last().over(WELL) for name in DESIGN
    ]
    sizes = sizes.with_columns(dosed_last).with_columns(
        pl.col("cell_line").fill_null(pl.lit(settings.cell_line, pl.String))
    )
    sizes = mark_treated(_one_spelling(sizes), settings, notes)
    notes += describe_controls(sizes)
    return _in_one_unit(sizes)


def _from_sheet(batch: Batch[SpheroidSettings]) -> pl.DataFrame:
    samples = batch.samples
    if "label" in samples and any(map(mentions_control, samples["label"].unique())):
        table = as_table(samples)
        if not table.find("treatment", "drug", "compound"):
            samples = samples.rename({"label": "treatment"})
    return read_design(as_table(samples, batch.settings.samples or "The folders"))[0].with_columns(
        samples["file"]
    )


def _mapped(sizes: pl.DataFrame, path: str, notes: list[str]) -> pl.DataFrame:
    wells = read_plate_map(path).rename({"well": "_key"})
    if "plate" in wells and not sizes["plate"].count():
        if wells["_key"].is_duplicated().any():
            raise UserError(
                f"{path} describes several plates, but the inputs name none. Keep one plate's rows."
            )
        wells = wells.drop("plate")
    keys = [name for name in ("plate", "_key") if name in wells]
    absent = sizes.join(wells, keys, "anti")["well"].unique(maintain_order=True)
    if len(sizes.join(wells, keys, "semi")) == 0:
        raise UserError(
            f"{path} names none of the wells. It has {listed(wells['_key'], 3)}; "
            f"they are {listed(absent, 3)}."
        )
    if len(absent):
        notes.append(f"{path} says nothing of {listed(absent)}.")
    return _overlaid(sizes, wells.drop(set(wells.columns) & set(sizes.columns) - {*keys, *DESIGN}), keys)


def _overlaid(sizes: pl.DataFrame, known: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    joined = sizes.join(known, keys, "left", suffix="__new", maintain_order="left")
    return joined.with_columns(pl.coalesce(f"{name}__new", name).alias(name) for name in DESIGN).drop(
        "^.*__new$"
    )


def _one_spelling(sizes: pl.DataFrame) -> pl.DataFrame:
    names = (pl.col(name) for name in ("treatment", "cell_line", "condition"))
    return sizes.with_columns(name.min().over(name.str.to_lowercase()) for name in names)


def _in_one_unit(sizes: pl.DataFrame) -> pl.DataFrame:
    """A series may run from nM to uM. Its commonest unit stays."""
    unit, series = pl.col("dose_unit"), ["plate", "treatment"]
    common = unit.filter(unit.is_in(list(MOLAR))).mode().max().over(series)
    sizes = sizes.with_columns(_unit=common)
    own, its = (
        pl.col(name).replace_strict(MOLAR, default=None, return_dtype=pl.Float64)
        for name in ("dose_unit", "_unit")
    )
    return sizes.with_columns(
        dose=pl.coalesce((pl.col("dose") * own / its).round_sig_figs(9), "dose"),
        dose_unit=pl.when(own.is_not_null()).then("_unit").otherwise(unit),
    )
