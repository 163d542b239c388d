"""A morphological profile of each object, under CellProfiler's names."""

import itertools

import numpy as np
import polars as pl

from zoo.processing.measurements.intensity import find_edges, measure_colocalization, measure_intensity
from zoo.processing.measurements.neighbours import measure_contacts, measure_spacing
from zoo.processing.measurements.objects import Features, Objects
from zoo.processing.measurements.radial import SHELLS, assign_sectors, measure_radial_distribution
from zoo.processing.measurements.regions import split_into_windows
from zoo.processing.measurements.shape import measure_shape
from zoo.processing.measurements.texture import DISTANCE_PX, GREY_LEVELS, measure_texture

_NEEDS_Z_STEP = r"^(.*(Length|Radius|Diameter|Surface|Displacement|Distance|Angle[A-Z]).*|Radial.*)$"


def measure_profile(
    labels: np.ndarray,
    channels: np.ndarray,
    objects: pl.DataFrame,
    z_step_px: float | None = None,
    bit_depth: int | None = None,
) -> pl.DataFrame:
    """Measure shape, intensity, texture, radial distribution, colocalization and neighbours.

    Args:
        labels: (Z, Y, X), with 0 for background. One plane is measured in 2D.
        channels: (C, Z, Y, X).
        objects: Each label's `id` and box: `top`, `left`, `bottom` and `right`.
        z_step_px: The distance between planes, in pixel widths. Without it, lengths in a stack are null.
        bit_depth: The bits that the camera fills, which set the white of the texture's grey levels.

    Returns:
        `id`, and columns such as `Texture_Contrast_c1_3_00_256`. What cannot be measured is null.
    """
    if objects.is_empty():  # the columns of one pixel's profile
        pixel = pl.DataFrame({"id": 1, "top": 0, "left": 0, "bottom": 1, "right": 1})
        return measure_profile(np.ones_like(labels[:, :1, :1]), channels[..., :1, :1], pixel).clear()
    planes = slice(None) if len(labels) > 1 else 0
    white = 2**bit_depth - 1 if bit_depth else _find_white(channels)
    parts, centres = [], []
    with np.errstate(invalid="ignore", divide="ignore"):
        for own, window in split_into_windows(objects.sort("id"), len(labels), margin=1):
            pixels = Objects(labels[planes, *window], own["id"].to_numpy(), z_step_px or 1.0)
            values = [pixels.read(channel[planes, *window]) for channel in channels]
            parts.append(_tabulate(_measure_window(pixels, values, white)).insert_column(0, own["id"]))
            corner = [0, *(side.start for side in window)][-pixels.ndim :]
            centres.append((pixels.centres.T + corner) * pixels.spacing)
        spacing = _name("Neighbors", measure_spacing(np.concatenate(centres)), "Adjacent")
    table = pl.concat(parts).hstack(_tabulate(spacing)).sort("id")
    if len(labels) > 1 and z_step_px is None:
        return table.with_columns(pl.when(False).then(pl.col(_NEEDS_Z_STEP)).name.keep())
    return table


def _measure_window(objects: Objects, channels: list[np.ndarray], white: float) -> Features:
    features = _name("AreaShape", measure_shape(objects))
    edges, sectors = find_edges(objects), assign_sectors(objects)
    named = [(f"c{number}", values) for number, values in enumerate(channels, 1)]
    for name, values in named:
        features |= _name("Intensity", measure_intensity(objects, edges, values), name)
        for direction, found in enumerate(measure_texture(objects, values / white)):
            features |= _name("Texture", found, f"{name}_{DISTANCE_PX}_{direction:02}_{GREY_LEVELS}")
        for shell, found in enumerate(measure_radial_distribution(objects, sectors, values), 1):
            features |= _name("RadialDistribution", found, f"{name}_{shell}of{SHELLS}")
    for (a, first), (b, second) in itertools.combinations(named, 2):
        forwards, backwards = measure_colocalization(objects, first, second)
        features |= _name("Correlation", forwards, a, b) | _name("Correlation", backwards, b, a)
    return features | _name("Neighbors", measure_contacts(objects), "Adjacent")


def _find_white(channels: np.ndarray) -> float:
    """Floats and wide integers have no range of their own, so theirs is a 16-bit camera's, or 0 to 1."""
    if channels.itemsize == 1:
        return 2**8 - 1
    return 1 if channels.dtype.kind == "f" and np.nanmax(channels) <= 1 else 2**16 - 1


def _name(category: str, features: Features, *suffixes: str) -> Features:
    return {"_".join((category, name, *suffixes)): values for name, values in features.items()}


def _tabulate(features: Features) -> pl.DataFrame:
    values = np.array(list(features.values()), np.float64)
    values[np.isinf(values)] = np.nan
    return pl.DataFrame(values, list(features), orient="col", nan_to_null=True)
