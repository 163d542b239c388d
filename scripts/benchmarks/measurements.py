"""Measures the figures of docs/measurements.md.

    python scripts/benchmarks/measurements.py [profile compiled_profile foci]

The seed took no part in choosing any limit.
"""

import itertools
import sys
from functools import partial

import cp_measure
import numpy as np
import polars as pl
from cp_measure import bulk
from scipy import ndimage

from scripts.benchmarks.fluorescence import (
    draw_nuclei,
    draw_spots,
    draw_texture,
    list_objects,
    measure,
    photograph,
)
from scripts.benchmarks.harness import chosen, median_seconds
from zoo.processing.measurements.profile import measure_profile

SEED = 100


def profile(accelerator: str | None = None) -> None:
    """Processor seconds for 256 nuclei in 1024 x 1024 px, beside cp_measure's NumPy backend."""
    cp_measure.set_accelerator(accelerator)
    rng = np.random.default_rng(SEED)
    labels = draw_nuclei(rng, radius=16, side=16)[0].astype(np.int32)
    light = (200 + 20_000 * (labels > 0) * draw_texture(rng, labels.shape, 2, 0.2) for _ in range(3))
    channels, objects = np.array([photograph(rng, one) for one in light]), list_objects(labels[None])
    rows = []
    for count in (1, 3):
        ours, theirs = median_seconds(
            partial(measure_profile, labels[None], channels[:count, None], objects),
            partial(_run_cp_measure, labels, channels[:count]),
            repeats=3,
        )
        rows.append({"channels": count, "cytozoo": ours, "cp_measure": theirs, "ratio": theirs / ours})
    print(pl.DataFrame(rows))


def compiled_profile() -> None:
    """The same beside its numba backend, which first compiles for minutes."""
    profile("numba")


def _run_cp_measure(labels: np.ndarray, channels: np.ndarray) -> None:
    core, pairs = bulk.get_core_measurements(), bulk.get_correlation_measurements()
    for name in ("sizeshape", "feret"):
        core[name](labels, None)
    for name, channel in itertools.product(("intensity", "texture", "radial_distribution"), channels):
        core[name](labels, channel)
    for name, pair in itertools.product(("pearson", "manders_fold"), itertools.combinations(channels, 2)):
        pairs[name](*pair, labels)
    bulk.get_multimask_measurements()["neighbors"](labels, labels, "Adjacent")


def foci() -> None:
    """Foci found, in percent of those drawn; then those found in a nucleus of plain chromatin."""
    rng, found, false = np.random.default_rng(SEED), [], []
    for diameter, sigma, each in ((16, 1, 2), (24, 0.8, 5), (24, 1.2, 12), (40, 1.5, 12), (80, 3.5, 8)):
        labels, depth = draw_nuclei(rng, diameter // 2, side=6, pitch=3)
        spots, counts = draw_spots(rng, labels, depth, each, sigma)
        nuclei = ndimage.gaussian_filter(1.0 * (labels > 0), 1)
        found.append({"diameter": diameter, "sigma": float(sigma), "each": counts.mean()})
        for level, height in ((0, 30), (30, 100), (200, 1000), (100, 100)):
            light = 20 + level * nuclei * draw_texture(rng, labels.shape, 2, 0.08) + height * spots
            total = measure(labels, photograph(rng, light))["foci_c1"].sum()
            found[-1][f"{height} on {level}"] = 100 * total / counts.sum()
        false.append({"diameter": diameter})
        for contrast in (0, 0.1, 0.2):
            light = 20 + 500 * nuclei * draw_texture(rng, labels.shape, 1.5, contrast)
            false[-1][f"CV {contrast:.0%}"] = measure(labels, photograph(rng, light))["foci_c1"].mean()
    print(pl.DataFrame(found), pl.DataFrame(false), sep="\n")


if __name__ == "__main__":
    for benchmark, _ in chosen(profile, compiled_profile, foci, names=sys.argv[1:]):
        benchmark()
