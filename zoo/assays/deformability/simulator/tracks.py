"""Tracks as an analysis would measure them, without the detour through video."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from zoo.assays.deformability.simulator.mechanics import CELL_TYPES, Cell, draw_run
from zoo.processing.contours import RADII, measure

RUNS_PER_CLASS = 5
ASPECT_RATIO_NOISE = 0.035
ANGLES = np.linspace(0, 2 * np.pi, len(RADII), endpoint=False)


def simulate_tracks(n_cells: int, seed: int, classes: Sequence[str] = ("hl60", "hl60d")) -> pl.DataFrame:
    """About ``n_cells`` tracks, with the columns of tracks.csv and of outlines.csv."""
    rng = np.random.default_rng(seed)
    per_run = max(2, n_cells // (len(classes) * RUNS_PER_CLASS))
    runs = [label for label in classes for _ in range(RUNS_PER_CLASS)]
    return pl.concat(
        _measure_tracks(draw_run(CELL_TYPES[label], per_run, rng), rng).with_columns(
            pl.col("cell_id") + number * per_run, label=pl.lit(label), run=pl.lit(f"run{number}")
        )
        for number, label in enumerate(runs)
    )


def _measure_tracks(cells: list[Cell], rng: np.random.Generator) -> pl.DataFrame:
    paths = [cell.path(rng.uniform(-42, -36), 182) for cell in cells]
    outlines = []
    for cell, x_um in zip(cells, paths, strict=True):
        ratios = cell.aspect_ratios(x_um) + rng.normal(0, ASPECT_RATIO_NOISE, len(x_um))
        outlines.append(cell.radii(ratios, ANGLES) * rng.normal(1, 0.01, (len(x_um), 1)))
    radii_um = np.concatenate(outlines)
    radii_um += rng.normal(0, rng.uniform(0.005, 0.04), radii_um.shape)  # each run's focus
    shape = measure(radii_um)
    columns = {
        "cell_id": np.repeat(np.arange(len(cells)), [len(path) for path in paths]),
        "frame": np.concatenate([np.arange(len(path)) for path in paths]),
        "x_um": np.concatenate(paths),
        "aspect_ratio": shape["aspect_ratio"],
        "area_um2": shape["area"],
        "perimeter_um": shape["perimeter"],
        "deformability": shape["deformability"],
    }
    return pl.DataFrame(columns).hstack(pl.DataFrame(radii_um.round(3), RADII, orient="row"))
