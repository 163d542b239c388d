"""Corrects each plate's intensities for uneven illumination.

It is done to the table, once all fields are measured. So a field's saved findings never depend on the others.
"""

import re

import numpy as np
import polars as pl

from zoo.assays.base import Findings
from zoo.assays.nuclei.plate import IMAGE
from zoo.processing.measurements.illumination import LEAST_FIELDS, estimate_illumination

_SAME_OPTICS = ["plate", "width_px", "height_px", "pixel_size_um", "channel", "channel_name"]
_LEAST_SIGNAL = 0.05  # of the background, whose own errors would otherwise pass for shading


def correct_illumination(counts: pl.DataFrame, nuclei: pl.DataFrame) -> Findings:
    """Only the images that have a `well` in `counts` are known to belong together."""
    images = counts.drop_nulls("well").select(*IMAGE, *_SAME_OPTICS)
    channels = [match[1] for name in nuclei.columns if (match := re.fullmatch(r"net_intensity_c(\d+)", name))]
    cells = nuclei.select(
        *IMAGE,
        *("x_px", "y_px", "^(net_intensity|background)_c.*$"),
        is_whole=pl.col("kept") & ~pl.col("touches_border"),
    )
    cells = cells.with_row_index("row").join(images, IMAGE, maintain_order="left")
    gains, notes = np.full((len(channels), len(nuclei)), np.nan), []
    for (plate, *_), own in cells.group_by(_SAME_OPTICS, maintain_order=True):
        found = {channel: _estimate_channel(own, channel) for channel in channels}
        for gain, estimate in zip(gains, found.values(), strict=True):
            if estimate is not None and np.ptp(estimate):
                gain[own["row"].to_numpy()] = estimate
        notes.append(_describe(plate, found))
    for channel, gain in zip(channels, gains, strict=True):
        if np.isfinite(gain).any():
            name = f"illumination_c{channel}"
            nuclei = nuclei.clone().insert_column(
                nuclei.columns.index("touches_border"), pl.Series(name, gain, nan_to_null=True)
            )
            amounts = pl.col(f"^((ring_)?(net|integrated)|foci)_intensity_c{channel}$")
            nuclei = nuclei.with_columns(amounts / pl.col(name).fill_null(1))
    return Findings({"nuclei": nuclei}, notes=list(dict.fromkeys(notes)))


def _estimate_channel(cells: pl.DataFrame, channel: str) -> np.ndarray | None:
    net, background = pl.col(f"net_intensity_c{channel}"), pl.col(f"background_c{channel}")
    columns = cells.select(
        x=2 * pl.col("x_px") / pl.col("width_px") - 1,
        y=2 * pl.col("y_px") / pl.col("height_px") - 1,
        net=pl.when("is_whole", net > _LEAST_SIGNAL * background).then(net),
        field=pl.struct("file", "series").rle_id(),
    ).to_numpy()
    return estimate_illumination(columns[:, :2], columns[:, 2], columns[:, 3])


def _describe(plate: str | None, gains: dict[str, np.ndarray | None]) -> str:
    where = f" on the plate {plate}" if plate else ""
    if all(gain is None for gain in gains.values()):
        return f"Illumination is not corrected{where}: that takes {LEAST_FIELDS} fields full of nuclei."
    corrected = [
        f"{channel} ({1 - gain.min() / gain.max():.0%} dimmer at its darkest)"
        for channel, gain in gains.items()
        if gain is not None and np.ptp(gain)
    ]
    if not corrected:
        return f"Illumination is not corrected{where}: no shading common to its fields could be made out."
    note = f"Intensities{where} are corrected for uneven illumination in channel {', '.join(corrected)}."
    return note if len(corrected) == len(gains) else f"{note} In the rest, no shading could be made out."
