"""Deetect's method: segment z-projections of substacks, then correct the count by fixed rules."""

from collections.abc import Callable

import numpy as np
import polars as pl

from zoo.assays.nuclei.sections import measure_overlaps, measure_sections
from zoo.assays.nuclei.settings import PaperRules

DOUBLE_COUNT, INVISIBLE, SMALL = "double count", "invisible", "small"

_PROJECTIONS: dict[str, Callable[..., np.ndarray]] = {
    "max": np.max,
    "min": np.min,
    "mean": np.mean,
    "median": np.median,
    "sd": np.std,
    "sum": np.sum,
}


def substack_size(planes: int, rules: PaperRules) -> int:
    return planes if rules.substack_planes == "all" else rules.substack_planes


def project_substacks(stack: np.ndarray, rules: PaperRules) -> np.ndarray:
    """Combine each group of planes of a (..., Z, Y, X) array. The last group may be short."""
    planes = stack.shape[-3]
    size = substack_size(planes, rules)
    groups = np.split(stack, range(size, planes, size), axis=-3)
    return np.stack([_PROJECTIONS[rules.projection](group, axis=-3) for group in groups], axis=-3)


def convert_to_8_bit(stack: np.ndarray) -> np.ndarray:
    """Min-max scaling, as Fiji converts: the rules' limits are 8-bit grey values."""
    if stack.dtype == np.uint8:
        return stack
    grey = np.nan_to_num(stack.astype(np.float32), copy=False, posinf=0, neginf=0)
    grey -= grey.min()
    grey *= 255 / (grey.max() or 1)
    return grey.round(out=grey).astype(np.uint8)


def apply_rules(labels: np.ndarray, grey: np.ndarray, rules: PaperRules) -> pl.DataFrame:
    """For each section of the projections `grey`: any `reason` to drop it, and what it `counts_as`."""
    shares = {"dark": grey < rules.visible_grey, "bright": grey > rules.block_grey}
    sections = measure_sections(labels, shares)
    # Rounded, so that exactly half of the pixels is not a hair over 50.
    dark_percent, bright_percent = ((100 * pl.col(share)).round(9) for share in shares)
    area, area_next = pl.col("area"), pl.col("area_next")
    double_counts = (
        measure_overlaps(labels, sections)
        .filter(100 * pl.col("shared") >= rules.overlap_percent * pl.min_horizontal(area, area_next))
        .select(pl.when(area < area_next).then("section").otherwise("section_next"))
    )
    reason = (
        pl.when(pl.col("section").is_in(double_counts.to_series().implode()))
        .then(pl.lit(DOUBLE_COUNT))
        .when(dark_percent > rules.invisible_percent)
        .then(pl.lit(INVISIBLE))
        .when(area < rules.small_area_px)
        .then(pl.lit(SMALL))
    )
    is_block = (area >= rules.block_area_px) & (bright_percent >= rules.block_percent)
    in_block = (area // rules.nucleus_area_px).cast(pl.Int64).clip(1)
    return sections.select(reason=reason, counts_as=pl.when(is_block).then(in_block).otherwise(1))


def counts_by_step() -> dict[str, pl.Expr]:
    """What is left of a table of nuclei after each rule. Counting the blocks then gives `count`."""

    def count_without(*reasons: str) -> pl.Expr:
        return pl.len().cast(pl.Int64) - pl.col("reason").is_in(reasons).sum()

    return {
        "detected": pl.len().cast(pl.Int64),
        "after_double_counts": count_without(DOUBLE_COUNT),
        "after_invisible": count_without(DOUBLE_COUNT, INVISIBLE),
        "after_small": count_without(DOUBLE_COUNT, INVISIBLE, SMALL),
    }


def substack_counts(nuclei: pl.DataFrame, planes: int, rules: PaperRules) -> pl.DataFrame:
    """The paper's own table: a row for each projection, with its count after each step."""
    size = substack_size(planes, rules)
    rows = [
        nuclei.filter(pl.col("z_plane").is_between(first, first + size, closed="left")).select(
            first_plane=pl.lit(first + 1),
            last_plane=pl.lit(min(first + size, planes)),
            **counts_by_step(),
            count=pl.sum("counts_as"),
        )
        for first in range(0, planes, size)
    ]
    return pl.concat(rows)
