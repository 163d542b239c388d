"""Spheres that pass over the mask, as two photodiodes see them. Nothing here is shared with the analysis."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from zoo.assays.base import Simulator, SimulatorSettings, Tables
from zoo.assays.scatter.simulator.writing import CHANNELS, CHUNK, WRITERS
from zoo.errors import UserError
from zoo.settings import setting

WIDTH_UM, HEIGHT_UM, GAP_UM = 100.0, 45.0, 50.0
PEAK = 0.1
"""Of a typical white cell, in volts or as a share of full scale."""
MOST_SAMPLES = 1e9
_EXPOSURES = (np.arange(4) - 1.5) / 4


@dataclass(frozen=True)
class Population:
    """Invented, to resemble the paper's plots: larger cells are brighter, and ride nearer the axis."""

    diameter_um: float
    brightness: float
    brightness_spread: float
    granularity: float
    x_spread_um: float
    y_um: float


POPULATIONS = {
    "mcf7": Population(16.0, 1.6, 0.3, 0.5, 12.0, 9.8),
    "wbc": Population(9.0, 1.0, 0.2, 0.45, 16.0, 11.0),
}


@dataclass(frozen=True)
class ScatterSimulation(SimulatorSettings):
    """The paper's device, with MCF-7 cells and white blood cells in runs of their own."""

    runs: int = setting(4, "recordings of each kind of cell", ge=1, le=1000)
    duration_s: float = setting(10.0, "length of each recording", ge=0.01)
    mixed: bool = setting(False, "write recordings of a mixture, a quarter of it MCF-7, instead")
    events_per_s: float = setting(40.0, "cells arrive at random, so some coincide", ge=0, le=2000)
    sample_rate_hz: int = setting(100_000, "samples a second", ge=1000, le=10_000_000)
    flow_rate_ul_min: float = setting(75.0, "the pump's rate", ge=1, le=1000)
    pump_drift_percent: float = setting(0.0, "how far the pump's rate swings, once in 20 s", ge=0, le=50)
    noise: float = setting(0.05, "standard deviation, as a share of a typical white cell's peak", ge=0)
    drift: float = setting(1.0, "the baseline's wander, likewise", ge=0)
    hum: float = setting(0.2, "the amplitude of mains hum, likewise", ge=0)
    mains_hz: float = setting(50.0, "its frequency", gt=0)
    polarity: Literal["positive", "negative"] = setting("positive", "which way a cell moves the signal")
    format: Literal["wav", "csv", "npy", "tdms", "h5"] = setting("wav", "wav, csv, npy, tdms or h5")

    def __post_init__(self) -> None:
        if self.duration_s * self.sample_rate_hz > MOST_SAMPLES:
            raise UserError(f"A recording holds up to {MOST_SAMPLES:,.0f} samples. Lower duration_s.")


def draw_cells(settings: ScatterSimulation, label: str | None, rng: np.random.Generator) -> pl.DataFrame:
    """The ground truth of one recording, of one kind of cell or else of a mixture."""
    count = rng.poisson(settings.events_per_s * settings.duration_s)
    labels = np.full(count, label) if label else rng.choice(list(POPULATIONS), count, p=[0.25, 0.75])
    traits = np.array([list(vars(POPULATIONS[name]).values()) for name in labels]).reshape(count, 6)
    diameter, brightness, spread, granularity, x_spread, y_centre = traits.T
    size = rng.standard_normal(count)
    forward = PEAK * brightness * np.exp(spread * size)
    x = WIDTH_UM / 2 + 40 * np.tanh(x_spread * rng.standard_normal(count) / 40)
    y = y_centre + 0.7 * rng.standard_normal(count)
    unfocused = rng.random(count) < 0.1
    y[unfocused] = rng.uniform(0, 15, unfocused.sum())
    time = np.sort(rng.uniform(0, settings.duration_s, count))
    pump = 1 + settings.pump_drift_percent / 100 * np.sin(2 * np.pi * (time / 20 + rng.random()))
    speed = _relative_speed(x, y) * pump * settings.flow_rate_ul_min / 0.06 / WIDTH_UM / HEIGHT_UM
    return pl.DataFrame(
        {
            "label": pl.Series(labels.tolist(), dtype=pl.String),
            "time_s": time,
            "forward_scatter": forward,
            "large_angle_scatter": forward * granularity * rng.lognormal(0, 0.25, count),
            "x_um": x,
            "y_um": y,
            "velocity_m_s": speed,
            "diameter_um": diameter * np.exp(spread * size / 2),
        }
    )


def record_trace(
    settings: ScatterSimulation, cells: pl.DataFrame, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """The two detectors' samples, a chunk at a time."""
    rate, samples = settings.sample_rate_hz, round(settings.duration_s * settings.sample_rate_hz)
    tones_hz = np.array([*rng.uniform(0.03, 1.5, 3), settings.mains_hz, 3 * settings.mains_hz])
    loudness = np.array([*[settings.drift / 3] * 3, settings.hum, settings.hum / 4])
    phases = rng.uniform(0, 2 * np.pi, len(tones_hz))
    for start in range(0, samples, CHUNK):
        count = min(CHUNK, samples - start)
        light = np.zeros((count, 2), np.float32)
        is_near = pl.col("time_s").is_between(start / rate - 1, (start + count) / rate + 1)
        for cell in cells.filter(is_near).rows(named=True):
            _add_pulse(light, cell, start / rate, rate)
        knots = np.linspace(0, count, 2 + round(count / rate * 10_000))
        wander = np.sin(2 * np.pi * np.outer(start + knots, tones_hz) / rate + phases) @ loudness
        light *= 1 if settings.polarity == "positive" else -1
        light += PEAK * np.interp(np.arange(count), knots, wander)[:, None]
        light += PEAK * settings.noise * rng.standard_normal(light.shape, np.float32)
        yield light.clip(-1, 1)


def recordings(settings: ScatterSimulation) -> Iterator[tuple[Path, pl.DataFrame, Iterator[np.ndarray]]]:
    """Each recording's path, ground truth and samples."""
    for kind, label in enumerate([None] if settings.mixed else POPULATIONS):
        for run in range(1, settings.runs + 1):
            rng = np.random.default_rng([settings.seed, kind, run])
            cells = draw_cells(settings, label, rng)
            name = f"{label or 'mixture'}_{run}.{settings.format}"
            yield Path(label or "", name), cells, record_trace(settings, cells, rng)


def simulate(settings: ScatterSimulation, folder: Path) -> Tables:
    """Writes LABEL/NAME. A cell's `time_s` is when its centre reaches the first slit."""
    truth, counts = [], []
    for place, cells, chunks in recordings(settings):
        (path := folder / place).parent.mkdir(parents=True, exist_ok=True)
        samples = round(settings.duration_s * settings.sample_rate_hz)
        WRITERS[settings.format](path, chunks, settings.sample_rate_hz, samples)
        file = place.as_posix()
        truth.append(cells.select(pl.lit(file).alias("file"), pl.all()))
        counts.append({"file": file, "cells": len(cells)})
    return {"recordings": pl.DataFrame(counts), "truth": pl.concat(truth)}


def _relative_speed(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Over the mean speed: Poisson's equation on the cross-section, as a double sine series."""
    odd = np.arange(1, 80, 2)
    weights = 1 / (np.outer(odd, odd) * np.add.outer((odd / WIDTH_UM) ** 2, (odd / HEIGHT_UM) ** 2))
    across, up = (np.sin(np.pi * np.outer(share, odd)) for share in (x / WIDTH_UM, y / HEIGHT_UM + 0.5))
    return ((across @ weights) * up).sum(axis=1) / (4 / np.pi**2 * (weights / np.outer(odd, odd)).sum())


def _add_pulse(light: np.ndarray, cell: dict[str, float], start_s: float, rate: float) -> None:
    """Add the share of the cell's shadow, a disc, that lies over open glass during each sample."""
    um_per_sample, radius = cell["velocity_m_s"] * 1e6 / rate, cell["diameter_um"] / 2
    arrival = (cell["time_s"] - start_s) * rate
    first = max(0, int(arrival - radius / um_per_sample) - 1)
    stop = min(len(light), int(arrival + (450 + radius) / um_per_sample) + 3)
    if first >= stop:
        return
    widening = 50 * cell["x_um"] / WIDTH_UM
    lengths = np.array([50 + widening, 100 - widening] * 2)
    ends = np.cumsum(lengths + GAP_UM) - GAP_UM
    centre = (np.arange(first, stop)[:, None] + _EXPOSURES - arrival) * um_per_sample
    past = ((centre[..., None] - np.append(ends - lengths, ends)) / radius).clip(-1, 1)
    area = (np.arcsin(past) + past * np.sqrt(1 - past**2)) / np.pi
    lit = (area @ np.repeat([1, -1], 4)).mean(axis=1)
    light[first:stop] += np.outer(lit, [cell[name] for name in CHANNELS])


SIMULATOR = Simulator("Simulated scatter traces", ScatterSimulation, simulate)
