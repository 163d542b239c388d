"""Simulated tracks with measurement noise, in the columns of an analysis, without rendering any video."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from zoo.assays.deformability.simulator.mechanics import CELL_TYPES, Cell, draw_run
from zoo.processing.contours import RADII

RUNS_PER_CLASS = 5
ASPECT_RATIO_NOISE = 0.035
ANGLES = np.linspace(0, 2 * np.pi, len(RADII), endpoint=False)


def simulate_tracks(n_cells: int, seed: int, classes: Sequence[str] = ("hl60", "hl60d")) -> pl.DataFrame:
    """About ``n_cells`` tracks, with the columns of tracks.csv and of outlines.csv."""
    rng = np.random.default_rng(seed)
    per_run = max(2, n_cells // (len(classes) * RUNS_PER_CLASS))
    runs = [label for label in classes for _ in range(RUNS_PER_CLASS)]
    return pl.concat(
        _observe_cells(draw_run(CELL_TYPES[label], per_run, rng), rng).with_columns(
            pl.col("cell_id") + number * per_run, label=pl.lit(label), run=pl.lit(f"run{number}")
        )
        for number, label in enumerate(runs)
    )


def _observe_cells(cells: list[Cell], rng: np.random.Generator) -> pl.DataFrame:
    paths = [cell.path(rng.uniform(-42, -36), 182) for cell in cells]
    outlines = []
    for cell, x_um in zip(cells, paths, strict=True):
        ratios = cell.aspect_ratios(x_um) + rng.normal(0, ASPECT_RATIO_NOISE, len(x_um))
        outlines.append(cell.radii(ratios, ANGLES) * rng.normal(1, 0.01, (len(x_um), 1)))
    radii_um = np.concatenate(outlines)
    radii_um += rng.normal(0, rng.uniform(0.005, 0.04), radii_um.shape)  # each run's focus
    columns = {
        "cell_id": np.repeat(np.arange(len(cells)), [len(path) for path in paths]),
        "frame": np.concatenate([np.arange(len(path)) for path in paths]),
        "x_um": np.concatenate(paths),
    }
    stored = dict(zip(RADII, radii_um.round(3).T, strict=True))
    return pl.DataFrame(columns | _compute_shapes(radii_um) | stored)


def _compute_shapes(radii_um: np.ndarray) -> dict[str, np.ndarray]:
    """The ground truth of each outline, as a fan of thin circular sectors that end at its vertices."""
    half_angle = np.pi / len(ANGLES)
    tips, sectors = radii_um * np.array([np.cos(ANGLES), np.sin(ANGLES)])[:, None], half_angle * radii_um**2
    area = sectors.sum(axis=1)
    # A sector's centroid lies two thirds of the way to its tip, and its mean square radius is half the tip's.
    along, across = (tips**2 / 2 * sectors).sum(2) / area - ((2 / 3 * tips * sectors).sum(2) / area) ** 2
    chords = np.hypot(*np.diff(tips, append=tips[..., :1]))
    perimeter = chords.sum(axis=1) * half_angle / np.sin(half_angle)  # as arcs
    return {
        "aspect_ratio": np.sqrt(along / across),
        "area_um2": area,
        "perimeter_um": perimeter,
        "deformability": np.maximum(0, 1 - np.sqrt(4 * np.pi * area) / perimeter),
    }
