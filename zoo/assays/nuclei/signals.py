"""Adds to the table of nuclei what each holds of every channel."""

import numpy as np
import polars as pl

from zoo.assays.nuclei.counting import Count
from zoo.assays.nuclei.settings import NucleiSettings
from zoo.io.image_formats.stack import Calibration
from zoo.processing.borders import content_window, fill_dark_border
from zoo.processing.measurements.signals import measure_signals


def add_signals(
    nuclei: pl.DataFrame,
    count: Count,
    calibration: Calibration,
    planes_per_label: int,
    settings: NucleiSettings,
) -> pl.DataFrame:
    """The new columns follow the mean intensities."""
    boxes = count.sections.group_by(pl.col("id").cast(pl.Int64)).agg(
        pl.min("top", "left"), pl.max("bottom", "right")
    )
    objects = nuclei.select("id", "planes", diameter_px=2 * (pl.col("area_px") / np.pi).sqrt())
    if calibration.z_um and calibration.x_um:
        z_step_px = planes_per_label * calibration.z_um / calibration.x_um
    else:  # as if nuclei were round
        z_step_px = objects.select((pl.col("diameter_px") / pl.col("planes")).median()).item() or 1.0
    is_blank = _find_blank(count.channels[count.stain_channel])
    signals = measure_signals(
        count.labels, count.channels, objects.join(boxes, "id"), z_step_px, settings.ring_width_px, is_blank
    )
    last = nuclei.columns[nuclei.columns.index("touches_border") :]
    return nuclei.join(signals, "id", maintain_order="left").select(pl.exclude(last), *last)


def _find_blank(stain: np.ndarray) -> np.ndarray | None:
    """Where a border, if there is one, would pass for a dark background."""
    window, filled = content_window(stain), fill_dark_border(stain)
    if filled is stain and stain[:, *window].shape == stain.shape:
        return None
    is_blank = np.ones(stain.shape[1:], bool)
    is_blank[window] = (filled != stain)[:, *window].any(axis=0)
    return is_blank
