"""Measures `cytozoo analyze scatter` and the SVM.

    python scripts/benchmarks/scatter.py [targets rigs growth silence speed formats bacteria]

Traces are simulated, by the product's simulator and by the second one that the tests use. The bacteria come
from $CYTOZOO_DATA.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import soundfile

import zoo
from tests.assays.scatter.bench import Rig, score
from zoo.assays.scatter.device import Device
from zoo.assays.scatter.recording import decode, decode_file
from zoo.assays.scatter.settings import ScatterSettings
from zoo.assays.scatter.simulator import ScatterSimulation, recordings
from zoo.workflows.batch import ONE_THREAD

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
# What a lab would write: filter, find peaks, and take the widths of each four.
SCIPY_SCRIPT = """
import sys
import numpy as np, soundfile
from scipy import signal
traces, rate = soundfile.read(sys.argv[1])
notches = [signal.tf2sos(*signal.iirnotch(hz, 5, rate)) for hz in (50, 150)]
band = signal.butter(2, [10, 20_000], "band", fs=rate, output="sos")
forward, side = signal.sosfiltfilt(np.vstack([band, *notches]), traces.T)
peaks, found = signal.find_peaks(forward, height=0.04, prominence=0.04, width=4, wlen=101)
edges = np.column_stack([found["left_ips"], found["right_ips"]])
firsts = np.flatnonzero(np.diff(peaks, prepend=-999) > 60)
fours = firsts[np.diff(firsts, append=len(peaks)) == 4, None] + np.arange(4)
widths = np.diff(edges)[fours, 0]
x = 100 * (3 * widths[:, ::2].sum(1) / widths.sum(1) - 1)
speed = 450e-6 * rate / (edges[fours[:, 3], 1] - edges[fours[:, 0], 0])
heights = [trace[peaks[fours]].mean(1) for trace in (forward, side)]
np.savetxt(sys.argv[2], np.column_stack([x, speed, *heights]))
"""
# A small parent for the command, since on Linux a child's peak memory starts from its parent's.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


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


def speed(folder: Path) -> pl.DataFrame:
    """Two detectors in a WAV file, on one thread, with start-up and (ours alone) the report."""
    ours = [
        Path(sys.executable).with_name("cytozoo"),
        "analyze",
        "scatter",
        "overwrite=true",
        "-o",
        folder / "out",
    ]
    path, _ = simulated(folder, 180)
    minutes, rate_hz = soundfile.read(path, dtype="int16")
    with soundfile.SoundFile(folder / "long.wav", "w", rate_hz, 2, "PCM_16") as file:
        for _ in range(10):
            file.write(minutes)
    del minutes
    measured([*ours, path], 180)  # compiles, on a fresh install
    peer = [sys.executable, "-c", SCIPY_SCRIPT]
    return pl.DataFrame(
        [
            {"": "cytozoo", **measured([*ours, path], 180)},
            {"": "cytozoo", **measured([*ours, folder / "long.wav"], 1800)},
            {"": "a SciPy script", **measured([*peer, path, folder / "peer.txt"], 180)},
        ]
    )


def measured(command: list[object], seconds: float) -> dict[str, float]:
    words = [sys.executable, "-c", METER, *map(str, command)]
    cpu_s, peak_kb = map(float, subprocess.check_output(words, env=os.environ | ONE_THREAD).split())
    return {
        "recording_s": seconds,
        "cpu_s": cpu_s,
        "times_real_time": seconds / cpu_s,
        "peak_mb": peak_kb / 1e3,
    }


def formats(folder: Path) -> pl.DataFrame:
    """File to table, without start-up, for 60 s from two detectors."""
    rows = []
    for kind in ("wav", "npy", "tdms", "h5", "csv"):
        path, _ = simulated(folder, 60, format=kind)
        times = []
        for _ in range(2):
            started = time.process_time()
            decode_file(path, ScatterSettings())
            times.append(time.process_time() - started)
        rows.append({"format": kind, "times_real_time": 60 / np.min(times)})
    return pl.DataFrame(rows)


def bacteria(folder: Path) -> pl.DataFrame:
    """Trained on one replicate, and scored on the other."""
    path = Path(os.environ["CYTOZOO_DATA"], "scatter/bacteria_runs.csv")
    settings = {"data.path": path, "data.group": "replicate", "audit": False}
    return zoo.crossval("svm", settings, folder).summary.head(1).with_columns(pl.col(pl.Float64) * 100)


def main(names: list[str]) -> None:
    benchmarks = {run.__name__: run for run in (targets, rigs, growth, silence, speed, formats, bacteria)}
    pl.Config(float_precision=2, tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True)
    pl.Config(tbl_width_chars=140, tbl_cols=12, tbl_rows=20, fmt_str_lengths=60, tbl_formatting="MARKDOWN")
    for name in names or benchmarks:
        print(f"\n{name}: {benchmarks[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            print(benchmarks[name](Path(folder)), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
