"""Aggregating views (a cell in one frame) to cells."""

from collections.abc import Sequence

import polars as pl

from zoo.processing.phase.names import FEATURES


def aggregate_views(views: pl.DataFrame, by: Sequence[str] = ()) -> pl.DataFrame:
    """A row for each cell, with the median of each feature over its kept views."""
    kept = pl.col("kept")
    mass = pl.col("dry_mass_pg").filter(kept)
    return views.group_by(*by, "cell_id", maintain_order=True).agg(
        pl.col("kept").sum().cast(pl.Int64).alias("views"),
        pl.min("frame").alias("first_frame"),
        pl.max("frame").alias("last_frame"),
        pl.col(FEATURES).filter(kept).median(),
        dry_mass_cv_percent=100 * mass.std() / mass.mean(),
        kept=kept.any(),
        reason=pl.when(~kept.any()).then(pl.col("reason").mode().sort().first()),
    )
