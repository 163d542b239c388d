"""A simulated plate whose wells hold many organoids, which grow in place."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.random import Generator

from zoo.assays.spheroids.simulator.droplets import Culture, draw_debris, draw_light, draw_organoid
from zoo.assays.spheroids.simulator.textures import blur_fast

DIAMETER_SHARE = 0.35  # of a spheroid's
_TRIES = 30


def film_field(
    rng: Generator, radii_px: np.ndarray, count: int, shape: tuple[int, int], varied: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A picture from 0 to 1 and its labels, for each scan of one field.

    Args:
        rng: The source of all that varies.
        radii_px: The typical organoid's radius at each scan.
        count: The organoids that are seeded, on average.
        shape: The picture's height and width.
        varied: Whether to take a random microscope and kind of organoid.
    """
    culture = Culture(12, np.array([0.6, 0.25, 0.15, 0]), 1, 1.5, 0.02, 1, 0.1, 0, 0)
    culture = replace(Culture.random(rng) if varied else culture, radius_px=float(radii_px[0]))
    sizes = np.sort(rng.lognormal(0, 0.2, rng.poisson(count)))[::-1]
    places = _place_apart(rng, sizes * radii_px.max(), shape).tolist()
    seeds = rng.integers(2**62, size=len(sizes))
    light, debris = draw_light(rng, shape), draw_debris(rng, culture, shape)
    for typical in radii_px:
        density, labels = debris.copy(), np.zeros(shape, np.uint16)
        organoids = zip(places, (sizes * typical).tolist(), seeds, strict=True)
        for number, ((y, x), radius, seed) in enumerate(organoids, 1):
            reach = int(2 * radius) + 5
            top, left = max(int(y) - reach, 0), max(int(x) - reach, 0)
            window = np.s_[top : int(y) + reach, left : int(x) + reach]
            own, inside = draw_organoid(
                np.random.default_rng(seed), culture, density[window].shape, (y - top, x - left), radius
            )
            density[window] += own
            labels[window][inside] = number
        picture = blur_fast(0.8 * light / light.max() * np.exp(-density), 0.7)
        yield picture + 0.008 * rng.standard_normal(shape, np.float32), labels


def list_organoids(labels: np.ndarray, pixel_size_um: float) -> pl.DataFrame:
    """The area of each that can be seen."""
    ids, areas = np.unique(labels[labels > 0], return_counts=True)
    return pl.DataFrame({"id": ids, "area_um2": areas * float(pixel_size_um) ** 2})


def _place_apart(rng: Generator, radii: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Rows of y and x. Each takes the first random place with room, or else the roomiest."""
    places = np.empty((len(radii), 2))
    for index, radius in enumerate(radii):
        tried = rng.uniform(0, shape, (_TRIES, 2))
        gaps = np.linalg.norm(tried[:, None] - places[:index], axis=2) - radii[:index] - radius
        places[index] = tried[gaps.min(axis=1, initial=0).argmax()]
    return places
