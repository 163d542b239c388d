"""The peak memory of training on more than fits in it. A few steps show it, as none holds more than another.

python scripts/benchmarks/memory.py [crops fields]
"""

import os
import sys
from pathlib import Path

import numpy as np
import polars as pl
import tifffile

from scripts.benchmarks.harness import CYTOZOO, chosen, measure
from zoo.io.crop_store import INDEX, Crop, CropStore, CropWriter
from zoo.io.files import write_json

WELLS, CELLS_PER_WELL, CROP_PX = 1000, 500, 32
FIELDS, DISTINCT_FIELDS, FIELD_PX = 5000, 20, 512


def crops(folder: Path) -> str:
    """morphology_cnn on 500,000 crops of 2 x 32 x 32 pixels, which are 4.1 GB as the network takes them."""
    rng, mask, parts = np.random.default_rng(0), np.pad(np.ones((16, 16), bool), 8), []
    for well in range(WELLS):
        writer = CropWriter(folder, f"well{well}", ["id"])
        for cell, image in enumerate(rng.integers(0, 4096, (CELLS_PER_WELL, 2, CROP_PX, CROP_PX), np.uint16)):
            writer.add([cell], Crop(image, mask), ["DAPI", "GFP"], 0.65)
        known = {"file": f"well{well}.tif", "well": f"W{well}", "label": "ab"[well % 2], "kept": True}
        parts.append(writer.tables["crops"].with_columns(**{key: pl.lit(own) for key, own in known.items()}))
    index = pl.concat(parts).with_columns(reason=pl.lit(None, pl.String))
    CropStore(folder, index, "nuclei", ["id"]).write_index(folder / INDEX)
    write_json(folder / "run.json", {"format_version": 1, "command": "analyze nuclei", "files": [INDEX]})
    steps = "+trainer.limit_train_batches=20", "+trainer.limit_val_batches=5"
    return _train(folder, "experiment=morphology_cnn", *steps, "split.test=0.004")


def fields(folder: Path) -> str:
    """unet on 5,000 fields of 512 x 512 pixels, which are 10 GB as they are sampled from."""
    rng, (y, x) = np.random.default_rng(0), np.indices((FIELD_PX, FIELD_PX))
    labels = ((y // 64 * 8 + x // 64 + 1) * (np.hypot(y % 64 - 32, x % 64 - 32) < 12)).astype(np.uint16)
    for part in ("images", "masks"):
        (folder / part).mkdir()
        for field in range(FIELDS):
            if field < DISTINCT_FIELDS:
                image = rng.poisson(100 + 400 * (labels > 0)).astype(np.uint16)
                tifffile.imwrite(folder / part / f"{field}.tif", image if part == "images" else labels)
            else:
                os.link(folder / part / f"{field % DISTINCT_FIELDS}.tif", folder / part / f"{field}.tif")
    # The pool of fields is as large as in any epoch, though few of its crops are drawn.
    steps = "+trainer.limit_train_batches=3", "split.validation=0", "split.test=0.0004"
    return _train(folder, "experiment=unet", *steps)


def _train(folder: Path, *settings: str) -> str:
    quick = "trainer.max_epochs=1", "refit=false", "threads=1"

    cost = measure(CYTOZOO, "train", *settings, *quick, f"data.path={folder}", "-o", folder / ".trained")
    return f"{cost.peak_mb:,.0f} MB at most, and {cost.processor_s:.0f} s of processor time"


if __name__ == "__main__":
    for benchmark, scratch in chosen(crops, fields, names=sys.argv[1:]):
        print(benchmark(scratch))
