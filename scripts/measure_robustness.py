"""How an image classifier takes another day's pictures, and pictures that it should refuse.

python scripts/measure_robustness.py CHECKPOINT LABELLED_FOLDER

It uses the cells that the checkpoint has not learnt from. Foreign pictures come from $CYTOZOO_DATA.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import polars as pl
from scipy.ndimage import gaussian_filter

import zoo
from zoo.datamodules.images import ImageData
from zoo.io.files import find_files
from zoo.io.images import IMAGE_SUFFIXES
from zoo.pretrained.classifier import probabilities_of
from zoo.processing.encoders.images import border_level, read_cell
from zoo.stats.calibration import calibration_error, chance_calibration_error

FOREIGN = ("holography/jurkat", "crops/red_cells", "holography/cell_lines", "nuclei/dsb2018/test/images")
MOST_FOREIGN = 100


def vary_days(cells: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    spreads = cells.std(axis=(0, 2, 3), keepdims=True)
    yield "unchanged", cells
    yield from ((f"gain {gain}", cells * gain) for gain in (0.8, 1.25))
    yield "gains of 0.8 and 1.25 by channel", cells * np.resize([0.8, 1.25], spreads.shape)
    yield "offset of 2 SD", cells + 2 * spreads
    yield from ((f"blur of {sigma} px", gaussian_filter(cells, sigma, axes=(2, 3))) for sigma in (0.5, 1.0))
    yield "noise of 0.1 SD", cells + 0.1 * spreads * rng.standard_normal(cells.shape)


def make_strangers(
    cells: np.ndarray, own: Path, rng: np.random.Generator
) -> Iterator[tuple[str, np.ndarray]]:
    channels, height, width = cells.shape[1:]
    means, spreads = (
        cells.mean(axis=(0, 2, 3))[:, None, None],
        cells.std(axis=(2, 3)).mean(axis=0)[:, None, None],
    )
    yield (
        "shuffled pixels",
        rng.permuted(cells.reshape(len(cells), channels, -1), axis=2).reshape(cells.shape),
    )
    yield "blank", np.zeros_like(cells) + border_level(cells)
    yield "blank with noise", border_level(cells) + 0.1 * spreads * rng.standard_normal(cells.shape)
    for folder in (Path(os.environ["CYTOZOO_DATA"], name) for name in FOREIGN):
        if folder.resolve() == own.resolve():
            continue
        files = rng.permutation([file.path for file in find_files([folder], IMAGE_SUFFIXES)])[:MOST_FOREIGN]
        pictures = (read_cell(file).astype("f4") for file in files)
        others = np.array(
            [
                [
                    cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA)
                    for plane in picture[np.arange(channels) % len(picture)]
                ]
                for picture in pictures
            ]
        )
        # At the cells' own brightness and contrast, so that these do not give them away.
        others -= others.mean(axis=(2, 3), keepdims=True)
        yield (
            f"foreign: {folder.relative_to(os.environ['CYTOZOO_DATA'])}",
            means + spreads * others / others.std(axis=(2, 3), keepdims=True).clip(min=1e-9),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkpoint")
    parser.add_argument("folder", type=Path)
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    model = zoo.load(arguments.checkpoint)
    samples = ImageData(path=str(arguments.folder), encoder=model.encoder, reads_only=True).samples
    samples = samples.take(~model.trained_on(samples))
    cells, rows = np.array(samples.inputs, np.float32), []
    truth = np.array([model.classes.index(label) for label in samples.info["label"]])
    for name, pictures in vary_days(cells, rng):
        table = model.predict(pictures)
        probabilities = probabilities_of(table)
        rows.append(
            {
                "pictures": name,
                "out_of_range": table["out_of_range"].mean(),
                "accuracy": np.mean(probabilities.argmax(axis=1) == truth),
                "calibration_error": calibration_error(probabilities, truth),
                "if_calibrated": chance_calibration_error(probabilities),
            }
        )
    for name, pictures in make_strangers(cells, arguments.folder, rng):
        rows.append({"pictures": name, "out_of_range": model.predict(pictures)["out_of_range"].mean()})
    print(f"{model.spec.name}, on {len(cells)} held-out cells")
    print(pl.DataFrame(rows).write_csv(float_precision=3))


if __name__ == "__main__":
    main()
