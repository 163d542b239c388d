"""Drawn fields of cells whose content is known. Nothing here is shared with the measuring code."""

from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy import ndimage

from zoo.processing.measurements.signals import measure_signals


def draw_nuclei(
    rng: Generator, radius: float = 12, side: int = 6, pitch: float = 4.0
) -> tuple[np.ndarray, np.ndarray]:
    """Labels of ellipses on a jittered grid, and each pixel's squared distance from its centre, in radii."""
    cell = int(pitch * radius)
    y, x = np.mgrid[:cell, :cell] - cell / 2

    def draw_one() -> np.ndarray:
        angle, stretch, (dy, dx) = rng.uniform(0, np.pi), rng.uniform(1, 1.25), rng.uniform(-2, 2, 2)
        turned = ((x - dx) + 1j * (y - dy)) * np.exp(1j * angle) / radius
        return (turned.real / stretch) ** 2 + (turned.imag * stretch) ** 2

    depth = np.block([[draw_one() for _ in range(side)] for _ in range(side)])
    numbers = np.kron(np.arange(1, side**2 + 1).reshape(side, side), np.ones((cell, cell), int))
    return numbers * (depth < 1), depth


def draw_spots(
    rng: Generator, labels: np.ndarray, depth: np.ndarray, each: int, sigma: float, apart: float = 4.0
) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian spots whose heights lie between 0.7 and 1.3, and their number in each nucleus."""
    image, counts = np.zeros(labels.shape), []
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        places = rng.permutation(np.argwhere((labels[box] == number) & (depth[box] < 0.75)))[:200]
        centres = []
        for place in places + rng.uniform(-0.5, 0.5, places.shape):
            if len(centres) < each and all(np.hypot(*(place - other)) > apart * sigma for other in centres):
                centres.append(place)
        y, x = np.indices(labels[box].shape)
        for row, column in centres:
            image[box] += rng.uniform(0.7, 1.3) * np.exp(-((y - row) ** 2 + (x - column) ** 2) / 2 / sigma**2)
        counts.append(len(centres))
    return image, np.array(counts)


def draw_texture(rng: Generator, shape: tuple[int, ...], sigma: float, contrast: float) -> np.ndarray:
    field = ndimage.gaussian_filter(rng.normal(size=shape), sigma)
    return np.exp(contrast * field / field.std())


def photograph(
    rng: Generator, photons: np.ndarray, offset: float = 100, read_noise: float = 2.0
) -> np.ndarray:
    return np.round(offset + rng.poisson(photons) + rng.normal(0, read_noise, photons.shape)).astype(
        np.uint16
    )


def list_objects(labels: np.ndarray) -> pl.DataFrame:
    rows = [
        (
            n,
            2 * np.sqrt((labels[z, y, x] == n).sum(axis=(1, 2)).max() / np.pi),
            y.start,
            x.start,
            y.stop,
            x.stop,
        )
        for n, (z, y, x) in enumerate(ndimage.find_objects(labels), 1)
    ]
    return pl.DataFrame(rows, ["id", "diameter_px", "top", "left", "bottom", "right"], orient="row")


def measure(labels: np.ndarray, image: np.ndarray, **options: Any) -> Any:
    """The signals of one channel, in 2D or 3D."""
    labels, image = (array.reshape(-1, *array.shape[-2:]) for array in (labels, image))
    return measure_signals(labels, image[None], list_objects(labels), **options)
