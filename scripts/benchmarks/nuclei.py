"""Measures `cytozoo analyze nuclei` through the command line, with its default settings.

    python scripts/benchmarks/nuclei.py [embryos simulated turned study large] [key=value ...]

The embryos come from $CYTOZOO_DATA. Neither they nor the seed took part in any training or fitting.
"""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
import polars as pl
import tifffile

from scripts.benchmarks.harness import CYTOZOO, Cost, chosen, measure
from zoo.assays.nuclei.simulator import NucleiSimulation, simulate_stack
from zoo.io.images import read_labels

TEST_EMBRYOS = ("Emb07", "Emb08", "Emb09", "Emb10", "Emb11")
SPACINGS_IN_DIAMETERS = (0.5, 0.75, 1.0, 1.25, 1.5)
SEED = 0


@dataclass
class Bench:
    """A folder of stacks with known counts, and the command's settings."""

    folder: Path
    settings: list[str]
    cost: Cost = field(init=False)
    """Of the last analysis."""

    def add(self, stack: np.ndarray, **known: object) -> dict[str, object]:
        path = self.folder / "in" / f"{len(list(self.folder.glob('in/*')))}.tif"
        path.parent.mkdir(exist_ok=True)
        tifffile.imwrite(path, stack, photometric="minisblack", metadata={"axes": "ZYX"[-stack.ndim :]})
        return {"file": str(path), **known}

    def analyze(self, rows: list[dict[str, object]], *settings: str) -> pl.DataFrame:
        """`rows` with each stack's `count`, and its `error` in percent of `truth` where that is known."""
        command = [CYTOZOO, "analyze", "nuclei", self.folder / "in", "-o", self.folder / "out"]
        self.cost = measure(*command, *self.settings, *settings)
        counts = pl.read_csv(self.folder / "out" / "counts.csv").select("file", "count")
        table = pl.DataFrame(rows).join(counts, on="file", maintain_order="left").drop("file")
        return table.with_columns(error=100 * (pl.col("count") / pl.col("truth") - 1))


def visible(labels: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(labels.ravel())[1:]))


def errors(table: pl.DataFrame, *by: str) -> pl.DataFrame:
    return table.group_by(by, maintain_order=True).agg(
        stacks=pl.len(),
        mean_error_percent=pl.col("error").abs().mean(),
        pooled_error_percent=100 * (pl.col("count") - pl.col("truth")).abs().sum() / pl.sum("truth"),
        worst_percent=pl.col("error").abs().max(),
        bias_percent=pl.mean("error"),
    )


def test_embryos() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    folder = Path(os.environ["CYTOZOO_DATA"], "nuclei", "embryo_stacks")
    for path in sorted((folder / "images").iterdir()):
        if any(embryo in path.name for embryo in TEST_EMBRYOS):
            yield path.stem, tifffile.imread(path), read_labels(folder / "masks" / path.name)


def simulated_stacks(each: int) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(SEED)
    for spacing in SPACINGS_IN_DIAMETERS:
        settings = NucleiSimulation(z_step_um=spacing * NucleiSimulation.diameter_um)
        for _ in range(each):
            yield spacing, *simulate_stack(settings, rng)


def embryos(bench: Bench) -> None:
    """Count error on real stacks at every, every second and every third plane, from each first plane."""
    rows = [
        bench.add(stack[start::step], embryo=name, step=step, truth=visible(mask))
        for name, stack, mask in test_embryos()
        for step in (1, 2, 3)
        for start in range(step)
    ]
    table = bench.analyze(rows)
    print(errors(table, "step"))
    print(table.group_by("embryo", "truth", maintain_order=True).agg("count"))
    print("preset=paper:", errors(bench.analyze(rows, "preset=paper"), "step"), sep="\n")


def simulated(bench: Bench) -> None:
    """Count error on simulated stacks of 500 clumped nuclei, against those that a plane cuts."""
    rows = [bench.add(stack, spacing=str(at), truth=visible(mask)) for at, stack, mask in simulated_stacks(3)]
    print(errors(bench.analyze(rows), "spacing"))


def turned(bench: Bench) -> None:
    """Change in count under a quarter turn, and under one that also moves the stack by three pixels."""
    stacks = [("embryos", stack) for _, stack, _ in test_embryos()]
    stacks += [("simulated", stack) for _, stack, _ in simulated_stacks(1)]
    rows = []
    for number, (source, stack) in enumerate(stacks):
        quarter = np.rot90(stack, axes=(1, 2))
        moved = np.pad(quarter, ((0, 0), (3, 0), (3, 0)), "reflect")
        for view, pixels in {"as taken": stack, "turned": quarter, "turned and moved": moved}.items():
            rows.append(bench.add(pixels, source=source, number=number, view=view, truth=None))
    table = bench.analyze(rows).with_columns(truth=pl.first("count").over("number"))
    table = table.with_columns(error=100 * (pl.col("count") / pl.col("truth") - 1))
    print(errors(table.filter(pl.col("view") != "as taken"), "source", "view"))


def study(bench: Bench) -> None:
    """Time for 115 stacks of 10 x 1024 x 1024 (copies of five), with start-up and the report."""
    rng = np.random.default_rng(SEED)
    made = [simulate_stack(NucleiSimulation(), rng) for _ in range(5)] * 23
    rows = [bench.add(stack, truth=visible(mask), source="simulated") for stack, mask in made]
    print(errors(bench.analyze(rows), "source"))
    print(f"{bench.cost.wall_s:.0f} s, and {bench.cost.processor_s:.0f} s of processor time")


def large(bench: Bench) -> None:
    """Peak memory and count on a 20,000 x 20,000 image of 111,000 scattered ellipses."""
    rng = np.random.default_rng(SEED)
    image = np.zeros((20_000, 20_000), np.uint16)
    centres = np.mgrid[30:19_980:60, 30:19_980:60].reshape(2, -1).T
    for centre in centres + rng.integers(-15, 16, centres.shape):
        axes, angle, grey = rng.integers(8, 13, 2).tolist(), rng.uniform(0, 180), rng.uniform(400, 1200)
        cv2.ellipse(image, centre.tolist(), axes, angle, 0, 360, grey, cv2.FILLED)
    for band in np.split(image, 40):
        band[:] = cv2.GaussianBlur(band, (0, 0), 1) + rng.integers(100, 160, band.shape, np.uint16)
    row = bench.add(image, truth=len(centres))
    print(bench.analyze([row]))
    print(f"{bench.cost.wall_s:.0f} s, peak {bench.cost.peak_mb / 1e3:.2f} GB")


if __name__ == "__main__":
    named = [word for word in sys.argv[1:] if "=" not in word]
    for benchmark, scratch in chosen(embryos, simulated, turned, study, large, names=named):
        benchmark(Bench(scratch, [word for word in sys.argv[1:] if "=" in word]))
