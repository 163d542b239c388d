"""Measures `cytozoo analyze scatter` and the SVM.

    python scripts/benchmarks/scatter.py [targets rigs growth silence bacteria]

Traces are simulated, by the product's simulator and by the second one, in scatter_rig.py. The bacteria come
from $CYTOZOO_DATA.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import polars as pl
import soundfile

import zoo
from scripts.benchmarks.harness import chosen
from scripts.benchmarks.scatter_rig import Rig, score
from zoo.assays.scatter.decoding import decode, decode_file
from zoo.assays.scatter.device import Device
from zoo.assays.scatter.settings import ScatterSettings
from zoo.assays.scatter.simulator import ScatterSimulation, recordings

SEED = 100  # development used those below
RIGS = {
    "inverted, hum of 3 peaks at 49.8 Hz": {"sign": -1, "hum": 3, "mains_hz": 49.8},
    "heights spread 1.6-fold (SD)": {"spread": 0.5},
    "cells of 20 to 30 um, blur of 8 um": {"diameter_um": (20, 30), "blur_um": 8},
    "points without blur": {"diameter_um": (0, 0), "blur_um": 0},
    "amplifier of 20 kHz": {"bandwidth_hz": 20_000},
    "AC coupling at 100 Hz": {"coupling_hz": 100},
    "laser spot with an SD of 250 um": {"spot_um": 250},
    "cells up to 4 um and 2 um from the walls": {"x_um": (4, 96), "y_um": (0, 20.5)},
    "300 events a second": {"events_per_s": 300, "seconds": 10},
}


def on_rig(folder: Path, settings: ScatterSettings | None = None, **changes: object) -> dict[str, float]:
    """Through a 16-bit WAV file."""
    rig = replace(Rig(seconds=30, seed=SEED), **changes)
    cells = rig.cells()
    soundfile.write(folder / "rig.wav", rig.trace(cells) / 16, rig.rate_hz, "PCM_16")
    events = decode_file(folder / "rig.wav", settings or ScatterSettings()).tables["events"]
    return score(cells, events.with_columns(pl.col("forward_scatter") * 16))


def simulated(folder: Path, seconds: float, **settings: object) -> tuple[Path, pl.DataFrame]:
    options = {"mixed": True, "runs": 1, "duration_s": seconds, "seed": SEED, "overwrite": True}
    truth = zoo.simulate("scatter", folder / "simulated", **options | settings).tables["truth"]
    ends = pl.col("time_s") + 450e-6 / pl.col("velocity_m_s")
    return folder / "simulated" / truth["file"][0], truth.with_columns(end_s=ends)


def targets(folder: Path) -> pl.DataFrame:
    """200 s at 100 kS/s, with noise of a twentieth of the peak and 40 events a second."""
    path, truth = simulated(folder, 200)
    own = decode_file(path, ScatterSettings()).tables["events"]
    return pl.DataFrame(
        [
            {"": "the product's simulator", **score(truth, own)},
            {"": "the second simulator", **on_rig(folder, seconds=200)},
            {"": "the second, preset=paper", **on_rig(folder, ScatterSettings(preset="paper"), seconds=200)},
        ]
    )


def rigs(folder: Path) -> pl.DataFrame:
    """The second simulator, with one thing changed."""
    return pl.DataFrame([{"": name, **on_rig(folder, **changes)} for name, changes in RIGS.items()])


def growth(folder: Path) -> pl.DataFrame:
    """The second simulator, as noise rises and the sample rate falls."""
    cases = [(noise, 100_000) for noise in (0.0125, 0.025, 0.05, 0.1, 0.2)]
    cases += [(0.05, rate_hz) for rate_hz in (200_000, 70_000, 50_000, 44_100, 33_000)]
    return pl.DataFrame(
        [{"noise": str(noise), "Hz": hz, **on_rig(folder, noise=noise, rate_hz=hz)} for noise, hz in cases]
    )


def silence(folder: Path) -> pl.DataFrame:
    """An hour of noise, drift and hum."""
    simulation = ScatterSimulation(seed=SEED, mixed=True, runs=1, duration_s=3600, events_per_s=0)
    _, _, chunks = next(recordings(simulation))
    found = decode(([chunk[:, 0]] for chunk in chunks), 1e5, Device(ScatterSettings())).tables
    return found["recordings"].select("duration_s", rows=len(found["events"]))


def bacteria(folder: Path) -> pl.DataFrame:
    """Trained on one replicate, and scored on the other."""
    path = Path(os.environ["CYTOZOO_DATA"], "scatter/bacteria_runs.csv")
    settings = {"data.path": path, "data.group": "replicate", "audit": False}
    return zoo.crossval("svm", settings, folder).summary.head(1).with_columns(pl.col(pl.Float64) * 100)


if __name__ == "__main__":
    for benchmark, scratch in chosen(targets, rigs, growth, silence, bacteria, names=sys.argv[1:]):
        print(benchmark(scratch))
