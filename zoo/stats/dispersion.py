"""Spread: the standard deviation from the median absolute deviation (MAD), and limits of agreement."""

import polars as pl

SD_PER_MAD = 1.4826
"""Of normal noise."""
ROUNDED_SD_PER_MAD = round(SD_PER_MAD, 2)
"""For the thresholds that were tuned with it, and the checkpoints that were trained with it."""


def limits_of_agreement(error: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """The lower and upper 95% limit, for differences between two methods (Bland and Altman 1986)."""
    return error.mean() - 1.96 * error.std(), error.mean() + 1.96 * error.std()
