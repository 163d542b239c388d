"""A cell's features, from its track."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import cv2
import numpy as np
import polars as pl

from zoo.processing.contours import points

PAPER_FEATURES = (
    *("radius_um", "ar_r1", "ar_r3", "ar_r1_minus_r3", "rd1", "rd2", "r2_slope", "r3_slope"),
    *("r1_area_um2", "r3_area_um2", "r1_perimeter_um", "r3_perimeter_um"),
)
REGIONS = ("r1", "r2", "r3")
CENTRAL = ("mu20", "mu11", "mu02")
MOMENTS = tuple(
    f"{region}_{name}"
    for region in REGIONS
    for name in (*(f"{name}_um4" for name in CENTRAL), *(f"hu{order}" for order in range(1, 8)))
)
SHAPE = ("area_um2", "aspect_ratio", "deformability")
FEATURES = (*SHAPE, *PAPER_FEATURES)


def measure_tracks(tracks: pl.DataFrame, zones_um: Sequence[float] | None) -> pl.DataFrame:
    """A row for each cell. Without zones, what needs the channel is null.

    ``_r1``, ``_r2`` and ``_r3`` are the rows of ``tracks`` at the two peaks and the minimum between them.
    """
    x, ratio, row = pl.col("x_um"), pl.col("aspect_ratio"), pl.col("_row")
    borders = list(accumulate(zones_um, initial=0.0)) if zones_um else [np.inf] * 4
    first, cavity, second = (x.is_between(start, stop) for start, stop in pairwise(borders))
    extremes = {
        "_r1": row.filter(first).sort_by(ratio.filter(first)).last(),
        "_r2": row.filter(cavity).sort_by(ratio.filter(cavity)).first(),
        "_r3": row.filter(second).sort_by(ratio.filter(second)).last(),
    }
    if "_row" not in tracks:
        tracks = tracks.with_row_index("_row")
    marks = tracks.group_by("cell_id").agg(**extremes)

    def slope(start: str, stop: str) -> pl.Expr:
        between = row.is_between(pl.col(start), pl.col(stop))
        along, value = x.filter(between), ratio.filter(between)
        return ((along - along.mean()) * value).sum() / ((along - along.mean()) ** 2).sum()

    cells = (
        tracks.join(marks, "cell_id", maintain_order="left")
        .group_by("cell_id", maintain_order=True)
        .agg(
            pl.first(*extremes),
            pl.col(SHAPE).median(),
            radius_um=(pl.col("area_um2").sort_by((ratio - 1).abs()).first() / np.pi).sqrt(),
            ar_r1=ratio.filter(first).max(),
            ar_r3=ratio.filter(second).max(),
            ar_cavity=ratio.filter(cavity).min(),
            r2_slope=slope("_r1", "_r2").fill_nan(None),
            r3_slope=slope("_r2", "_r3").fill_nan(None),
            **{
                f"{region}_{name}": pl.col(name).filter(zone).mean()
                for region, zone in (("r1", first), ("r3", second))
                for name in ("area_um2", "perimeter_um")
            },
        )
    )
    peak, later_peak, least = pl.col("ar_r1"), pl.col("ar_r3"), pl.col("ar_cavity")
    cells = cells.with_columns(ar_r1_minus_r3=peak - later_peak, rd1=peak - least, rd2=later_peak - least)
    return cells.select("cell_id", *FEATURES, "ar_cavity", *extremes)


def add_moments(cells: pl.DataFrame, radii_um: np.ndarray) -> pl.DataFrame:
    """Central and Hu moments of the outlines at ``_r1``, ``_r2`` and ``_r3``."""
    values = np.full((cells.height, len(REGIONS), len(MOMENTS) // len(REGIONS)), np.nan)
    for cell, rows in zip(values, cells.select(f"_{region}" for region in REGIONS).iter_rows(), strict=True):
        for region, row in zip(cell, rows, strict=True):
            if row is not None:
                moments = cv2.moments(_to_polygons(radii_um[row]))
                region[:] = *(moments[name] for name in CENTRAL), *cv2.HuMoments(moments)[:, 0]
    columns = pl.DataFrame(values.reshape(cells.height, len(MOMENTS)), list(MOMENTS), orient="row")
    return cells.hstack(columns.fill_nan(None))


def measure_hulls(radii: np.ndarray) -> np.ndarray:
    outlines = _to_polygons(radii)
    return np.array([cv2.contourArea(cv2.convexHull(one)) / cv2.contourArea(one) for one in outlines])


def _to_polygons(radii: np.ndarray) -> np.ndarray:
    """(..., rays, 2), as OpenCV takes it."""
    return points(np.ascontiguousarray(radii, np.float32))[..., None].view(np.float32)
