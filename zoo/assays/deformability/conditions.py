"""Batch effects: what differs between recordings besides their cells, and would confound a classifier."""

from itertools import combinations

import polars as pl

from zoo.assays.deformability.elasticity import MODULUS, find_median_modulus

QUALITIES = {
    "speed_um_per_frame": ("speed", "{:.2f} um a frame", 0.03),
    "edge_width_um": ("focus", "edges {:.2f} um wide", 0.05),
    "dropped_share": ("the share of cells that the filters dropped", "{:.0%}", 0.1),
}
"""Each with its name, its format, and the least difference worth a word."""
STANDARD_ERRORS = 2.5


def summarize_recordings(recordings: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
    """``recordings`` with their counts, and the medians of their kept cells."""
    medians = pl.col("speed_um_per_frame", "edge_width_um", "radius_um", "ar_r1", "deformability")
    stored = pl.selectors.by_name("area_um", "deform", require_all=False)
    counts = cells.group_by("file").agg(
        medians.filter("kept").median(),
        stored.filter("kept").median(),
        *([find_median_modulus()] if MODULUS in cells else []),
        cells=pl.len(),
        kept_cells=pl.sum("kept"),
        dropped_share=1 - pl.mean("kept"),
        size_outliers=pl.sum("size_outlier"),
    )
    return recordings.join(counts, "file", "left", maintain_order="left").with_columns(
        pl.col("cells", "kept_cells", "size_outliers").fill_null(0),
        speed_mm_s=pl.col("speed_um_per_frame") * pl.col("frame_rate_hz") / 1000,
    )


def describe_confounders(recordings: pl.DataFrame) -> list[str]:
    """A note for each quality in which two labels differ by over STANDARD_ERRORS, between recordings."""
    if "label" not in recordings:
        return []
    notes = []
    for column, (name, form, least) in QUALITIES.items():
        value = pl.col(column)
        error = (value.std() / value.count().sqrt()).fill_null(0)
        labels = recordings.drop_nulls(["label", column]).group_by("label", maintain_order=True)
        means = labels.agg(value.mean(), error=error).rows()
        for (one, mean, spread), (other, other_mean, other_spread) in combinations(means, 2):
            scale = 1 if column == "dropped_share" else max(abs(mean), abs(other_mean))
            chance = STANDARD_ERRORS * (spread**2 + other_spread**2) ** 0.5
            if abs(mean - other_mean) > max(least * scale, chance):
                notes.append(
                    f"The conditions differ in {name}: {form.format(mean)} for {one}, and "
                    f"{form.format(other_mean)} for {other}. That may pass for biology."
                )
                break
    return notes
