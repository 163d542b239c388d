"""Tracks of viscoelastic cells in the undulating channel, with the run-to-run drift of real recordings."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

X_UM = np.arange(-80.0, 190.0, 0.5)
RUNS_PER_CLASS = 5
ASPECT_RATIO_NOISE = 0.035


@dataclass(frozen=True)
class CellType:
    radius_um: float
    compliance: float
    """The strain that the channel's entrance would cause if it acted for long."""
    relaxation_um: float
    """How far a cell travels while it relaxes."""


CELL_TYPES = {"hl60": CellType(6.52, 0.41, 26.0), "hl60d": CellType(6.44, 0.52, 23.0)}


def simulate_tracks(n_cells: int, seed: int) -> pl.DataFrame:
    """About ``n_cells`` tracks, in the columns that the track datamodule reads."""
    rng = np.random.default_rng(seed)
    per_run = max(2, n_cells // (len(CELL_TYPES) * RUNS_PER_CLASS))
    runs = [label for label in CELL_TYPES for _ in range(RUNS_PER_CLASS)]
    return pl.concat(
        _simulate_run(CELL_TYPES[label], per_run, rng).with_columns(
            pl.col("cell_id") + number * per_run, label=pl.lit(label), run=pl.lit(f"run{number}")
        )
        for number, label in enumerate(runs)
    )


def _flow_speed(x_um: np.ndarray) -> np.ndarray:
    """Relative to a cell's mean speed: fast in the narrows, and slow elsewhere."""
    inlet, outlet = expit((x_um + 8) / 9), expit((x_um - 158) / 9)
    cavity = expit((x_um - 54) / 6) - expit((x_um - 98) / 6)
    return 0.25 + 0.97 * (inlet - outlet) - 0.55 * cavity


def _simulate_run(kind: CellType, n_cells: int, rng: np.random.Generator) -> pl.DataFrame:
    step_um = rng.uniform(6.1, 8.0) * rng.normal(1, 0.02, n_cells)
    radius_um = rng.normal(kind.radius_um + rng.normal(0, 0.15), 0.58, n_cells).clip(min=3)
    compliance = kind.compliance * rng.lognormal(rng.normal(0, 0.04), 0.2, n_cells)
    strain = _strain(compliance, kind.relaxation_um * rng.lognormal(0, 0.2, n_cells))
    resting = rng.normal(0, 0.08, n_cells)
    frames_to_reach = np.cumsum(np.gradient(X_UM) / _flow_speed(X_UM))
    tracks = []
    for cell in range(n_cells):
        start = np.interp(rng.uniform(-44, -38), X_UM, frames_to_reach)
        x_um = np.interp(np.arange(start, frames_to_reach[-10], step_um[cell]), frames_to_reach, X_UM)
        aspect_ratio = np.exp(resting[cell] + np.interp(x_um, X_UM, strain[cell]))
        aspect_ratio += rng.normal(0, ASPECT_RATIO_NOISE, len(x_um))
        area_um2 = np.pi * radius_um[cell] ** 2 * rng.normal(1, 0.02, len(x_um))
        tracks.append(
            np.stack([np.full_like(x_um, cell), np.arange(len(x_um)), x_um, aspect_ratio, area_um2], 1)
        )
    schema = ["cell_id", "frame", "x_um", "aspect_ratio", "area_um2"]
    table = pl.DataFrame(np.concatenate(tracks), schema, orient="row")
    return _with_outline(table.cast({"cell_id": pl.Int64, "frame": pl.Int64}))


def _strain(compliance: np.ndarray, relaxation_um: np.ndarray) -> np.ndarray:
    """Kelvin-Voigt cells, stretched where the flow speeds up and by the walls' shear where it is fast."""
    speed = _flow_speed(X_UM)
    stretching = np.gradient(speed, X_UM)
    stress = stretching / stretching.max() * 0.75 + 0.42 * (speed / speed.max()) ** 3
    strain = np.zeros((len(compliance), len(X_UM)))
    for at in range(1, len(X_UM)):
        approach = (X_UM[at] - X_UM[at - 1]) / (relaxation_um * speed[at])
        strain[:, at] = strain[:, at - 1] + approach * (compliance * stress[at] - strain[:, at - 1])
    return strain


def _with_outline(table: pl.DataFrame) -> pl.DataFrame:
    """Add the perimeter of the ellipse (Ramanujan's formula), and the deformability that follows."""
    ratio, area = pl.col("aspect_ratio"), pl.col("area_um2")
    a, b = (area / np.pi * ratio).sqrt(), (area / np.pi / ratio).sqrt()
    perimeter = np.pi * (3 * (a + b) - ((3 * a + b) * (a + 3 * b)).sqrt())
    return table.with_columns(perimeter_um=perimeter, deformability=1 - 2 * (np.pi * area).sqrt() / perimeter)
