"""Agreement between the sizes and the instrument's (Bland-Altman analysis)."""

from pathlib import Path
from typing import Any

import polars as pl

from zoo.assays.spheroids.flags import LEFT_OUT
from zoo.assays.spheroids.readers.growth_tables import PIXELS, read_sizes
from zoo.errors import UserError, listed
from zoo.io.tables.reading import read_table
from zoo.plates.treatments import WELL, well_key
from zoo.stats.dispersion import limits_of_agreement

SAME_SCAN_HOURS = 0.5


def compare_with_truth(sizes: pl.DataFrame, path: str, notes: list[str]) -> pl.DataFrame:
    """The scans that the table at ``path`` has a size for, with their errors."""
    sizes, theirs = sizes.filter(~LEFT_OUT | LEFT_OUT.all()), read_sizes(read_table(path))
    ours = pl.col("area_px") if theirs.unit == PIXELS and "_source" in sizes else pl.col("value")
    has_units = theirs.unit is not None and ours.meta.output_name() == "value"
    if has_units and (sizes["unit"] != theirs.unit).any():
        raise UserError(
            f"{Path(path)} is in {theirs.unit}, and the sizes are in {listed(sizes['unit'].unique())}.",
            setting="pixel_size_um",
            remedy="Give pixel_size_um=, or export the instrument's areas.",
        )
    keys = [*(["plate"] if theirs.table["plate"].count() and sizes["plate"].count() else []), "_key"]
    truth = theirs.table.filter(pl.col("value") > 0).with_columns(_key=well_key(pl.col("well")))
    are_plates_mixed = keys == ["_key"] and sizes["plate"].n_unique() > 1
    if are_plates_mixed or truth.select(*keys, "hours").is_duplicated().any():
        raise UserError(
            f"There are several plates, so {path} and the inputs must both name them, in a column plate."
        )
    joined = (
        sizes.select("file", *WELL, "hours", "_key", value=ours)
        .sort("hours")
        .join_asof(
            truth.select(*keys, "hours", truth="value").sort("hours"),
            on="hours",
            by=keys,
            strategy="nearest",
            tolerance=SAME_SCAN_HOURS,
            check_sortedness=False,
        )
        .drop("_key")
    )
    scan = [*WELL, "hours"]
    matched = sizes.select(scan).join(joined, scan, nulls_equal=True, maintain_order="left")
    if (count := len(matched.drop_nulls(["value", "truth"]))) == 0:
        well, hours = sizes.select("well", "hours").row(0)
        raise UserError(
            f"{path} has a size for none of the scans, such as well {well} at {hours:g} h. "
            "Check its wells and times."
        )
    if count < len(matched):
        notes.append(
            f"{len(matched) - count} scans lack a size here or in {path}, and the agreement leaves them out."
        )
    error = pl.col("value") - pl.col("truth")
    percent = 100 * error / pl.col("truth")
    return matched.drop_nulls(["value", "truth"]).with_columns(error=error, error_percent=percent)


def agreement_metrics(agreement: pl.DataFrame) -> dict[str, Any]:
    """Bland and Altman's bias and 95% limits of agreement, in percent."""
    error = pl.col("error_percent")
    lower, upper = limits_of_agreement(error)
    return agreement.select(
        scans=pl.len(),
        bias_percent=error.mean(),
        lower_limit_percent=lower,
        upper_limit_percent=upper,
        mean_absolute_error_percent=error.abs().mean(),
        correlation=pl.corr("value", "truth"),
    ).row(0, named=True)
