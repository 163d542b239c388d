"""Measures the figures of docs/few_shot.md on the public data in $CYTOZOO_DATA.

    python scripts/benchmarks/few_shot.py red_cells|jurkat|backbone|speed

The method was designed on one half of each data set. Training cells are drawn from that half, and every
score is of the other.
"""

import os
import shutil
import sys
import time
from pathlib import Path
from zlib import crc32

import numpy as np
import polars as pl
from scipy.ndimage import gaussian_filter
from sklearn.metrics import balanced_accuracy_score

import zoo
from scripts.benchmarks.harness import CYTOZOO, chosen, measure
from zoo.pretrained.classifier import probabilities_of
from zoo.processing.encoders.images import read_cell
from zoo.stats.calibration import calibration_error

DRAWS = 5
RED_CELLS, JURKAT = (
    Path(os.environ.get("CYTOZOO_DATA", ""), name) for name in ("crops/red_cells", "holography/jurkat")
)
RAREST_PHASES = ("Anaphase", "Telophase")


def halve_red_cells() -> tuple[list[Path], list[Path]]:
    """By smear."""
    files = sorted(RED_CELLS.glob("*/*/*.png"))
    first, second = (
        [file for file in files if crc32(file.parent.name.encode()) % 2 == half] for half in (0, 1)
    )
    return first, second


def halve_jurkat() -> tuple[list[Path], list[Path]]:
    files = sorted(JURKAT.glob("*/*.tif"))
    first, second = (
        [file for file in files[half::2] if file.parent.name not in RAREST_PHASES] for half in (0, 1)
    )
    return first, second


def copy_draw(root: Path, files: list[Path], each: int, seed: int, folder: Path) -> Path:
    rng, labels = np.random.default_rng(seed), np.array([file.relative_to(root).parts[0] for file in files])
    for label in np.unique(labels):
        for place in rng.permutation(np.flatnonzero(labels == label))[:each]:
            (copy := folder / files[place].relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(files[place], copy)
    return folder


def score_draws(
    root: Path,
    halves: tuple[list[Path], list[Path]],
    each: int,
    foreign: list[Path],
    scratch: Path,
    backbone: str | None = None,
) -> None:
    images = np.stack([read_cell(file) for file in halves[1]]).astype(np.float32)
    labels, rng = [file.relative_to(root).parts[0] for file in halves[1]], np.random.default_rng(0)
    noise = 0.02 * np.ptp(images, axis=(2, 3), keepdims=True) * rng.standard_normal(images.shape)
    days = {
        "as they are": images,
        "gain 1.25 and an offset": 1.25 * images + 20,
        "blur of 0.7 px": gaussian_filter(images, 0.7, axes=(2, 3)),
        "noise of 2% of the range": images + noise,
    }
    strangers = np.stack([read_cell(file) for file in foreign[:: len(foreign) // 50]])
    middle = slice(
        max(0, (strangers.shape[2] - images.shape[2]) // 2), (strangers.shape[2] + images.shape[2]) // 2
    )
    odd = {
        "shuffled": rng.permuted(images[:50].reshape(50, images.shape[1], -1), axis=2).reshape(
            images[:50].shape
        ),
        "blank": images[:50].mean(axis=(2, 3), keepdims=True) + noise[:50],
        "foreign": strangers[:, np.arange(images.shape[1]) % strangers.shape[1], middle, middle],
    }
    rows = []
    for seed in range(DRAWS):
        settings = {"data.path": copy_draw(root, halves[0], each, seed, scratch / f"{seed}"), "split.test": 0}
        trained = zoo.train("few_shot", settings | {"model.backbone": backbone}, scratch / f"model{seed}")
        model = zoo.load(trained.checkpoint)
        tables = {name: model.predict(pictures) for name, pictures in (days | odd).items()}
        truth = np.searchsorted(model.classes, labels)
        rows.append(
            {
                f"balanced accuracy, {name}": balanced_accuracy_score(labels, tables[name]["prediction"])
                for name in days
            }
            | {"calibration error": calibration_error(probabilities_of(tables["as they are"]), truth)}
            | {f"out of range, {name}": table["out_of_range"].mean() for name, table in tables.items()}
        )
    for column in pl.DataFrame(rows):
        print(f"{column.name}: {column.mean():.3f} ({column.min():.3f} to {column.max():.3f})")


def red_cells(scratch: Path) -> None:
    score_draws(RED_CELLS, halve_red_cells(), 20, halve_jurkat()[1], scratch)


def jurkat(scratch: Path) -> None:
    score_draws(JURKAT, halve_jurkat(), 50, halve_red_cells()[1], scratch)


def backbone(scratch: Path) -> None:
    """The red cells, with a frozen network as a voter. It is downloaded."""
    score_draws(RED_CELLS, halve_red_cells(), 20, halve_jurkat()[1], scratch, "timm/convnext_atto.d2_in1k")


def speed(scratch: Path) -> None:
    for root, (train, test), each in ((RED_CELLS, halve_red_cells(), 20), (JURKAT, halve_jurkat(), 50)):
        cells, output = copy_draw(root, train, each, 0, scratch / root.name), scratch / f"{root.name}_model"
        print(root.name, measure(CYTOZOO, "train", "experiment=few_shot", f"data.path={cells}", "-o", output))
        model, images = zoo.load(output), [read_cell(file) for file in test]
        model.predict(images[:10])
        start = time.process_time()
        model.predict(images)
        print(f"{len(images) / (time.process_time() - start):,.0f} cells a second of CPU time")


if __name__ == "__main__":
    for benchmark, scratch in chosen(red_cells, jurkat, backbone, speed, names=sys.argv[1:]):
        benchmark(scratch)
