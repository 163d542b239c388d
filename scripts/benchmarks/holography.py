"""The figures of docs/holography.md, from the public data in $CYTOZOO_DATA/holography.

    python scripts/benchmarks/holography.py NAME...

NAME is speed, agreement, turning, defocus, cell_lines, voting or outlines.
`speed` and `agreement` need qpretrieve (pip install qpretrieve). Set OMP_NUM_THREADS=1.
"""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import tifffile
from scipy import stats
from skimage.feature import graycomatrix, graycoprops
from skimage.filters import sobel
from skimage.measure import block_reduce, regionprops, shannon_entropy
from skimage.restoration import unwrap_phase
from skimage.transform import integral_image

import zoo
from scripts.benchmarks.harness import chosen, median_seconds
from zoo.assays.holography.retrieval import HologramRetrieval
from zoo.assays.holography.sideband import Sideband, find_carrier
from zoo.io.images import read_image, read_labels
from zoo.processing.phase.features import measure, pg_per_rad
from zoo.processing.phase.fractal import BOXES_PX
from zoo.stats.instance_metrics import Matching

DATA = Path(os.environ["CYTOZOO_DATA"]).absolute() / "holography"
HL60, REFERENCE = DATA / "holograms/hl60.tif", DATA / "holograms/hl60_reference.tif"


def peer(hologram: np.ndarray, reference: np.ndarray | None) -> Callable[[], np.ndarray]:
    """qpretrieve with scikit-image's unwrapping. As in ours, the sideband and the reference are kept."""
    from qpretrieve import OffAxisHologram

    first = OffAxisHologram(hologram if reference is None else reference)
    background = first.run_pipeline()[0]

    def retrieve() -> np.ndarray:
        light = OffAxisHologram(hologram).run_pipeline(**first.pipeline_kws)[0]
        return unwrap_phase(np.angle(light if reference is None else light / background))

    return retrieve


def plain_features(phase: np.ndarray, cell: np.ndarray) -> list[Any]:
    """The same measurements as they would usually be written."""
    values, (region,) = phase[cell], regionprops(cell.astype(int), phase)
    levels = ((phase - values.min()) / np.ptp(values) * 63).clip(0, 63).astype(np.uint8)
    pairs = graycomatrix(levels, [1], np.arange(4) * np.pi / 4, 64, symmetric=True, normed=True)
    shape = ("area", "extent", "solidity", "perimeter_crofton", "eccentricity", "feret_diameter_max")
    found = [region[name] for name in (*shape, "axis_major_length", "axis_minor_length", "centroid_weighted")]
    found += [graycoprops(pairs, name) for name in ("contrast", "correlation", "energy", "homogeneity")]
    found += [values.mean(), values.std(), np.quantile(values, [0.25, 0.5, 0.75]), np.histogram(values, 64)]
    found += [stats.skew(values), stats.kurtosis(values), shannon_entropy(levels[cell])]
    support, gradient = np.pad(cell, 28), sobel(np.pad(phase * cell, 28))
    for mask in (support, support & (gradient > 0.3 * gradient.max())):
        counts = [block_reduce(mask, int(box), np.max).sum() for box in BOXES_PX]
        found.append(np.polyfit(np.log(BOXES_PX), np.log(counts), 1))
        between = [np.roll(mask, 1, axis) & np.roll(mask, -1, axis) for axis in (0, 1)]
        for pixels in (mask, mask & ~between[0] & ~between[1]):
            sums = np.pad(integral_image(pixels.astype(float)), (1, 0))
            masses = [sums[n:, n:] - sums[:-n, n:] - sums[n:, :-n] + sums[:-n, :-n] for n in BOXES_PX]
            lacunarities = [(mass**2).mean() / mass.mean() ** 2 for mass in masses]
            found.append(np.polyfit(np.log(BOXES_PX), np.log(lacunarities), 1))
    return found


def speed() -> Iterator[str]:
    large = read_image(DATA / "holograms/pydhm_rbc.jpg")[0]
    for hologram, reference, repeats in (
        (tifffile.imread(HL60), tifffile.imread(REFERENCE), 40),
        (large, None, 7),
    ):
        retrieve = HologramRetrieval(
            Sideband(hologram.shape, find_carrier(hologram)), [] if reference is None else [reference]
        )
        ours, theirs = median_seconds(partial(retrieve, hologram), peer(hologram, reference), repeats=repeats)
        yield f"{len(hologram)} px to phase: {_beside(ours, theirs)}"
    maps = {
        "an A2780 crop": tifffile.imread(min((DATA / "cell_lines/test/A2780").rglob("*.tif"))),
        "HL60, 110 px across": np.pad(tifffile.imread(DATA / "hl60_rotating.tif", key=0), 30),
    }
    for name, phase in maps.items():
        calls = (partial(work, phase, phase > 0.3) for work in (measure, plain_features))
        ours, theirs = median_seconds(*calls, repeats=40)
        yield f"37 features of {name}: {_beside(ours, theirs)}"


def _beside(ours: float, theirs: float) -> str:
    return f"{1e3 * ours:.2f} ms against {1e3 * theirs:.1f}, {theirs / ours:.1f} times"


def agreement() -> Iterator[str]:
    """The peer's phase loses a plane fitted to a border of 10 px, and its cell is what passes 0.5 rad."""
    theirs = peer(tifffile.imread(HL60), tifffile.imread(REFERENCE))()
    plane = np.dstack([*np.indices(theirs.shape), np.ones(theirs.shape)])
    border = np.pad(np.zeros(np.subtract(theirs.shape, 20), bool), 10, constant_values=True)
    theirs -= plane @ np.linalg.lstsq(plane[border], theirs[border])[0]
    theirs *= np.sign(theirs.sum())
    result = zoo.analyze(
        "holography", HL60, "out", reference=REFERENCE, pixel_size_um=0.107, wavelength_nm=633
    )
    difference = np.sqrt(np.mean((tifffile.imread("out/phase/hl60.tif") - theirs) ** 2))
    mass, expected = (
        result.tables["cells"]["dry_mass_pg"].item(),
        theirs[theirs > 0.5].sum() * pg_per_rad(0.107, 633),
    )
    yield f"{difference:.3f} rad RMS; {mass:.1f} pg against {expected:.1f}, {mass / expected - 1:+.1%}"


def turning() -> Iterator[str]:
    result = zoo.analyze(
        "holography", DATA / "hl60_rotating.tif", "out", pixel_size_um=0.139, wavelength_nm=647
    )
    mass = result.tables["views"]["dry_mass_pg"].to_numpy()
    yield f"{len(result.tables['cells'])} cell in {len(mass)} views, of {mass.mean():.1f} pg"
    shares = mass / mass.mean() - 1
    yield f"sd {shares.std():.2%}; from {shares.min():+.2%} to {shares.max():+.2%}"


def simulated() -> tuple[Any, Any]:
    """Runs that the shipped classifier has not seen."""
    made = zoo.simulate("holography", "raw", runs=2, cells=14, seed=7)
    return made, zoo.analyze("holography", "raw", "out", save_phase=False, workers=1)


def defocus() -> Iterator[str]:
    made, result = simulated()
    views = result.tables["views"].filter("kept")
    views = views.join(made.tables["truth_views"], ["label", "run", "frame"], suffix="_true").filter(
        (pl.col(axis) - pl.col(f"{axis}_true")).abs() < 3 for axis in ("x_um", "y_um")
    )
    error = pl.col("dry_mass_pg") / pl.col("dry_mass_pg_true") - 1
    cells = views.group_by("file", "cell_id").agg(error=error.median())["error"]
    yield f"{len(cells)} cells of {len(made.tables['truth'])}"
    yield f"mass {cells.mean():+.1%}, at worst {cells.abs().max():.1%}"
    yield f"{views.select((error.abs() < 0.03).mean()).item():.1%} of {len(views)} single views are within 3%"
    yield f"focus off by {(views['defocus_um'] - views['defocus_um_true']).abs().median():.2f} um (median)"


def voting() -> Iterator[str]:
    scores = zoo.evaluate("qpm_net.neuroblastoma_sim", {"data.path": simulated()[1].folder}, "scores").metrics
    for name, own in (("views", scores), ("cells, by vote", scores["voting"])):
        low, high = own["intervals"]["balanced_accuracy"]
        yield f"{own['samples']} {name}: {own['balanced_accuracy']:.3f} ({low:.3f} to {high:.3f})"


def cell_lines() -> Iterator[str]:
    for model in ("qpm_net", "random_forest"):
        results = [
            zoo.train(model, {"data.path": DATA / "cell_lines", "seed": seed}, f"{model}{seed}")
            for seed in range(5)
        ]
        scores = [result.metrics["balanced_accuracy"] for result in results]
        yield f"{model}: balanced accuracy {np.mean(scores):.3f}, from seeds 0 to 4: {np.round(scores, 3)}"


def outlines() -> Iterator[str]:
    fields, held_out = DATA / "a2780_fields", ("A2780_002", "A2780_007", "A2780_011")
    for name in ("unet.phase", "unet.nuclei"):
        model = zoo.load(name)
        scores = [
            Matching.of(
                read_labels(fields / f"masks/{field}.png"), model.predict(fields / f"images/{field}.tif")
            ).average_precision()
            for field in held_out
        ]
        yield f"{name}: AP at IoU 0.5 {np.mean(scores):.3f}, from {np.round(scores, 3)}"


if __name__ == "__main__":
    every = (speed, agreement, turning, defocus, cell_lines, voting, outlines)
    for benchmark, scratch in chosen(*every, names=sys.argv[1:]):
        with contextlib.chdir(scratch):
            print(*benchmark(), sep="\n")
