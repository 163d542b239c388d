"""What each nucleus and its ring hold of each channel, over the local background."""

import numpy as np
import polars as pl

from zoo.processing.measurements.background import estimate_background
from zoo.processing.measurements.foci import estimate_noise, measure_foci
from zoo.processing.measurements.regions import Regions, renumber_labels, split_into_windows
from zoo.processing.measurements.rings import find_rings

SIGNALS = (
    *("background", "net_intensity", "integrated_intensity"),
    *("ring_net_intensity", "ring_integrated_intensity", "nuclear_ratio", "foci", "foci_intensity"),
)
LEAST_RING_SHARE = 0.02
"""Of the nucleus's intensity. Blur alone puts that much into the ring."""
_MARGIN_DIAMETERS = 4


def measure_signals(
    labels: np.ndarray,
    channels: np.ndarray,
    objects: pl.DataFrame,
    z_step_px: float = 1.0,
    ring_width_px: float | None = None,
    is_blank: np.ndarray | None = None,
) -> pl.DataFrame:
    """Measure intensities, nuclear-to-cytoplasmic ratios and foci. Large images go window by window.

    Args:
        labels: (Z, Y, X), with 0 for background.
        channels: (C, Z, Y, X).
        objects: Each label's `id`, `diameter_px`, and box: `top`, `left`, `bottom` and `right`.
        z_step_px: The distance between planes, in pixel widths.
        ring_width_px: One width for all rings, in place of a share of each diameter.
        is_blank: (Y, X), true on a border that holds no image.

    Returns:
        `id`, and each of `SIGNALS` for each channel, as in `foci_c1`. What cannot be measured is null.
    """
    objects = objects.sort("id")
    diameter_px = float(np.median(objects["diameter_px"].to_numpy())) if len(objects) else 0.0
    values = np.full((len(SIGNALS), len(channels), len(objects)), np.nan)
    for own, window in split_into_windows(objects, len(labels), round(_MARGIN_DIAMETERS * diameter_px)):
        local, nuclei = renumber_labels(labels[:, *window], own["id"].to_numpy())
        diameters_px = own["diameter_px"].to_numpy()
        rings, is_outer = find_rings(local, diameters_px, ring_width_px)
        is_nucleus = local > 0
        for number, channel in enumerate(channels):
            stack = channel[:, *window].astype(np.float32, order="C")
            if is_blank is not None:
                stack[:, is_blank[window] & ~is_nucleus.any(axis=0)] = np.nan
            with np.errstate(invalid="ignore", divide="ignore"):
                found = _measure_channel(stack, is_nucleus, nuclei, rings, is_outer, diameters_px, z_step_px)
            values[:, number, own["row"].to_numpy()] = found
    values[~np.isfinite(values)] = np.nan
    columns = {
        f"{name}_c{number}": column
        for name, by_channel in zip(SIGNALS, values, strict=True)
        for number, column in enumerate(by_channel, 1)
    }
    table = pl.DataFrame({"id": objects["id"], **columns}, nan_to_null=True)
    return table.with_columns(pl.col(r"^foci_c\d+$").cast(pl.Int64))


def _measure_channel(
    stack: np.ndarray,
    is_nucleus: np.ndarray,
    nuclei: Regions,
    rings: Regions,
    is_outer: np.ndarray,
    diameters_px: np.ndarray,
    z_step_px: float,
) -> tuple[np.ndarray, ...]:
    """`SIGNALS`, in their order."""
    surface = estimate_background(stack, is_nucleus, np.median(diameters_px))
    background = nuclei.mean(surface.at(nuclei.index))
    net = nuclei.mean(stack.take(nuclei.index)) - background
    excess = stack.take(rings.index) - surface.at(rings.index)
    is_shown = np.isfinite(excess)
    ring_net = rings.select(is_shown).mean(excess[is_shown])
    # Cytoplasm reaches the ring's outer half, where the nucleus's blur has faded.
    outer = rings.select(is_outer & is_shown)
    doubt = estimate_noise(stack, outer) * (0.25 + 3 / np.sqrt(outer.sizes()))
    least = np.maximum(doubt + 1e-5 * np.abs(background), LEAST_RING_SHARE * np.abs(net))
    has_signal = np.minimum(ring_net, outer.mean(excess[is_outer & is_shown])) > least
    return (
        background,
        net,
        net * nuclei.sizes(),
        ring_net,
        ring_net * rings.select(is_shown).sizes(),
        np.where(has_signal, net / ring_net, np.nan),
        *measure_foci(stack, nuclei, background, diameters_px, z_step_px),
    )
