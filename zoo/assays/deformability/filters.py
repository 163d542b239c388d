"""Quality control: the paper's filters, and a few more. A dropped cell keeps its row and gets a reason."""

import numpy as np
import polars as pl

from zoo.assays.deformability.settings import DeformabilitySettings

STATIONARY, OUTLIER = "does not move along the rows", "size outlier"

FEWEST_FRAMES = 3
ENTRY_SHARE = 0.15  # of the picture
MERGED_AREA, CLIPPED_AREA = 0.25, 0.06
LONGEST_BLIND_STRETCH = 3.5
"""In the cell's largest steps: more, and a peak may be missed."""


def flag_detections(tracks: pl.DataFrame) -> pl.DataFrame:
    """Adds each detection's ``reason``. An area far from the track's median shows a merge or a split."""
    area, touches = pl.col("area_um2"), pl.col("touches_other")
    usual = pl.coalesce(area.filter(~touches).median().over("cell_id"), area.median().over("cell_id"))
    change = area / usual - 1
    faults = {
        "touches the border": pl.col("_at_border"),
        "overlaps another cell": (change > MERGED_AREA) | (touches & (change.abs() > CLIPPED_AREA)),
        "outlined in part": change < -MERGED_AREA,
        "lacks part of its edge": pl.col("_is_open"),
    }
    return tracks.with_columns(reason=first_reason(faults)).drop("_at_border", "_is_open")


def summarize_tracks(
    tracks: pl.DataFrame, length_um: float | None, picture_um: tuple[float, float]
) -> pl.DataFrame:
    """The statistics of each track that the filters need. Only the channel counts, if there is one.

    ``picture_um`` is the x of the picture's two edges."""
    x, frame, is_clear = pl.col("x_um"), pl.col("frame"), pl.col("reason").is_null()
    within = x.is_between(0, length_um) if length_um else x.is_not_null()
    # From the last clear detection before the channel to the first one after it.
    clear_x = x.filter(is_clear).clip(0, length_um) if length_um else x.filter(is_clear)
    # Where the channel ends close to the picture's edge, no cell is ever seen whole there.
    reach = 1.3 * (pl.col("area_um2").median() / np.pi).sqrt()
    start = (picture_um[0] + reach).clip(0, reach)
    stop = (length_um or 0) - ((length_um or 0) - picture_um[1] + reach).clip(0, reach)
    ends = pl.max_horizontal(clear_x.min() - start, stop - clear_x.max())
    travel, elapsed = (column.filter(within).last() - column.filter(within).first() for column in (x, frame))
    past_entry = x.first() - picture_um[0] - ENTRY_SHARE * (picture_um[1] - picture_um[0])
    return tracks.group_by("cell_id", maintain_order=True).agg(
        first_frame=frame.first(),
        frames=pl.len(),
        speed_um_per_frame=(travel / elapsed).fill_nan(None),
        y_um=pl.coalesce(pl.col("y_um").filter(within).mean(), pl.col("y_um").mean()),
        # Another channel may squeeze a cell out of shape for a while.
        hull_ratio=pl.col("hull_ratio").filter(within & is_clear).quantile(1.0 if length_um else 0.0),
        edge_width_um=pl.col("edge_width_um").median(),
        touches_other=pl.col("touches_other").any(),
        _entry=past_entry - x.diff().get(1, null_on_oob=True) - reach,
        _clear_frames=is_clear.sum(),
        _travel=x.last() - x.first(),
        _drift=(pl.col("y_um").last() - pl.col("y_um").first()).abs(),
        _step=(x.diff() / frame.diff()).max(),
        _ends=pl.max_horizontal(x.min() - start, stop - x.max()),
        _blind=pl.max_horizontal(clear_x.diff().max(), ends),
        _view_reason=pl.when(~is_clear.any()).then(pl.col("reason").first()),
    )


def apply_quality_filters(
    cells: pl.DataFrame, settings: DeformabilitySettings, has_channel: bool
) -> pl.DataFrame:
    """``cells`` with ``size_outlier`` (by z-score within the recording), ``kept`` and ``reason``."""
    radius, step = pl.col("radius_um"), pl.col("_step").fill_null(0)
    faults = {"too small": radius < settings.min_radius_um}
    if has_channel:
        faults["does not cross the channel"] = pl.col("_ends") > step
        is_incomplete = pl.any_horizontal(pl.col("ar_r1", "ar_cavity", "ar_r3").is_null())
        faults["not seen clearly"] = is_incomplete | (pl.col("_blind") > LONGEST_BLIND_STRETCH * step)
    elif not settings.events:
        faults["seen in too few frames"] = pl.col("_clear_frames") < FEWEST_FRAMES
        # What is left of a resting cell in the background, or a flow whose aspect ratio would be inverted.
        faults[STATIONARY] = pl.col("_travel") < pl.max_horizontal(radius / 4, "_drift")
        faults["begins in the middle"] = (pl.col("first_frame") > 0) & (pl.col("_entry") > 0)
    faults["not convex"] = pl.col("hull_ratio") > settings.max_hull_ratio
    if has_channel:
        faults["off the axis"] = pl.col("y_um").abs() > settings.max_offset_um
    cells = cells.with_columns(reason=pl.coalesce("_view_reason", first_reason(faults)))
    return _flag_size_outliers(cells, radius, settings).select(pl.exclude("^_.*$"))


def filter_events(cells: pl.DataFrame, settings: DeformabilitySettings) -> pl.DataFrame:
    """The same for stored events. Their stored shape decides, so that a picture makes no difference."""
    area, ratio = (
        pl.coalesce(name for name in names if name in cells)
        for names in (("area_um", "area_um2"), ("area_ratio", "hull_ratio"))
    )
    radius = (area / np.pi).sqrt()
    faults = {"too small": radius < settings.min_radius_um, "not convex": ratio > settings.max_hull_ratio}
    return _flag_size_outliers(cells.with_columns(reason=first_reason(faults)), radius, settings)


def _flag_size_outliers(
    cells: pl.DataFrame, radius: pl.Expr, settings: DeformabilitySettings
) -> pl.DataFrame:
    peers = radius.filter(pl.col("reason").is_null())
    is_outlier = ((radius - peers.mean()).abs() > settings.outlier_sd * peers.std()).fill_null(False)
    cells = cells.with_columns(size_outlier=is_outlier & pl.col("reason").is_null())
    if settings.preset == "paper":
        cells = cells.with_columns(reason=pl.when("size_outlier").then(pl.lit(OUTLIER)).otherwise("reason"))
    return cells.select(pl.exclude("kept", "reason"), pl.col("reason").is_null().alias("kept"), "reason")


def first_reason(faults: dict[str, pl.Expr]) -> pl.Expr:
    return pl.coalesce(pl.when(fault).then(pl.lit(name)) for name, fault in faults.items())
