"""Agreement between the counts and a user's ground truth (Bland-Altman analysis)."""

from dataclasses import replace
from typing import Any

import polars as pl

from zoo.errors import UserError, listed
from zoo.io.tables.reading import Table, read_table
from zoo.io.tables.sample_sheet import FILE_COLUMNS, match_rows, names_files
from zoo.stats.dispersion import limits_of_agreement

COUNT_COLUMNS = ("count", "truth", "true_count", "manual_count", "manual", "reference", "nuclei")
PLACE = ("file", "series", "time")


def compare_with_truth(counts: pl.DataFrame, path: str) -> tuple[pl.DataFrame, list[str]]:
    """The images that the table at `path` has a count for, with their errors, and notes on the others."""
    table = read_table(path, fits=names_files)
    truth = _read_truth(table, counts["file"].unique(maintain_order=True).to_list())
    keys = [key for key in PLACE if key in truth.columns]
    if counts.filter(pl.col("file").is_in(truth["file"].implode())).select(keys).is_duplicated().any():
        raise UserError(f"Some files hold several images, so {path} needs the columns series and time.")
    if lines := truth.drop_nulls("file").filter(pl.struct(keys).is_duplicated())["line"].to_list():
        raise UserError(f"{path}: lines {listed(lines)} count the same image. Keep one row for each.")

    joined = counts.select(*PLACE, "count").join(truth, on=keys, how="left", maintain_order="left")
    matched = joined.drop_nulls("truth")
    if matched.is_empty():
        raise UserError(
            f"{path} has a count for none of the images. Its rows must name files such as "
            f"{counts['file'][0]}; series and time count from 1."
        )
    notes = []
    if missing := joined.filter(pl.col("truth").is_null())["file"].unique(maintain_order=True).to_list():
        notes.append(f"{path} lacks a count for {listed(missing)}, which the agreement leaves out.")
    if unused := sorted(set(truth["line"]) - set(joined["line"])):
        notes.append(f"{path}: no image goes with line {listed(unused)}.")
    error = pl.col("count") - pl.col("truth")
    percent = pl.when(pl.col("truth") > 0).then(100 * error / pl.col("truth"))
    return matched.drop("line").with_columns(error=error, error_percent=percent), notes


def agreement_metrics(agreement: pl.DataFrame) -> dict[str, Any]:
    """The bias with its 95% confidence interval, and the limits of agreement. One image gives only a bias."""
    from scipy.special import stdtrit

    bias, spread = pl.mean("error"), pl.std("error")
    margin = stdtrit(len(agreement) - 1, 0.975) * spread / len(agreement) ** 0.5
    lower, upper = limits_of_agreement(pl.col("error"))
    return agreement.select(
        images=pl.len(),
        bias=bias,
        bias_low=bias - margin,
        bias_high=bias + margin,
        lower_limit=lower,
        upper_limit=upper,
        bias_percent=pl.mean("error_percent"),
        mean_absolute_error=pl.col("error").abs().mean(),
        mean_absolute_error_percent=pl.col("error_percent").abs().mean(),
    ).row(0, named=True)


def _read_truth(table: Table, files: list[str]) -> pl.DataFrame:
    file_column, count_column = table.find(*FILE_COLUMNS), table.find(*COUNT_COLUMNS)
    if file_column is None or count_column is None:
        raise UserError(f"{table.path} needs the columns file and count. It has {listed(table.columns)}.")
    truth = table.counts(count_column).alias("truth")
    if (truth < 0).any():
        raise UserError(f"{table.path}, line {table.lines[(truth < 0).arg_true()[0]]}: a count is negative.")
    # A file has a row for each series and time point, so only the names take part in matching.
    names = table.text(file_column)
    rows = match_rows(replace(table, cells=names.to_frame()), file_column, files)
    file_of = {names[row]: file for file, row in zip(files, rows, strict=True) if row is not None}
    places = [table.numbers(key).cast(pl.Int64) for key in PLACE[1:] if table.find(key)]
    for place in places:
        if (place < 1).any():
            raise UserError(f"{table.path} has a {place.name} below 1. Series and time count from 1.")
    files_named = pl.Series("file", [file_of.get(name) for name in names], pl.String)
    return pl.DataFrame([files_named, *places, truth, table.lines.alias("line")])
