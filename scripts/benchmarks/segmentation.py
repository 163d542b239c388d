"""Measures the figures of docs/segmentation.md on the public data in $CYTOZOO_DATA.

    python scripts/benchmarks/segmentation.py accuracy|empty|speed|large|fine_tune [CHECKPOINT]

`speed` needs Cellpose's network: pip install --no-deps --target DIR cellpose==3.1.1.2, and PYTHONPATH=DIR.
"""

import os
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import tifffile

import zoo
from scripts.benchmarks.harness import CYTOZOO, chosen, measure, median_seconds
from zoo.io.images import read_image

NEW_KINDS = ("holography/a2780_fields", "deformability/blood_masks", "spheroids/masks/brain_organoids")


def data(name: str) -> Path:
    return Path(os.environ["CYTOZOO_DATA"]) / name


def dsb_images() -> list[np.ndarray]:
    return [read_image(file)[0] for file in sorted(data("nuclei/dsb2018/test/images").iterdir())]


def accuracy(checkpoint: str, scratch: Path) -> None:
    print(zoo.evaluate(checkpoint, {"data.path": data("nuclei/dsb2018/test")}, scratch).summary)
    model, images = zoo.load(checkpoint), dsb_images()
    counts = np.array([model.predict(image).max() for image in images])
    changes = {
        "turned by 90 degrees": np.rot90,
        "with one row and column cut off": lambda image: image[1:, 1:],
    }
    for name, change in changes.items():
        changed = np.array([model.predict(change(image)).max() for image in images])
        print(f"mean change in count, {name}: {np.mean(np.abs(changed - counts) / counts):.2%}")


def empty_images(rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    for side in (64, 256, 512, 1024):
        y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
        noise = rng.normal(0, 1, y.shape)
        yield "constant", np.full(y.shape, rng.integers(4096))
        yield "Gaussian noise", 100 + 5 * noise
        yield "uniform noise", rng.integers(0, 256, y.shape)
        yield "rare photons", rng.poisson(10 ** rng.uniform(-3, 0), y.shape)
        yield "blurred noise", cv2.GaussianBlur(noise, (0, 0), rng.uniform(0.5, 1))
        yield "hot pixels", 100 + 3 * noise + 3000 * (rng.random(y.shape) < 3e-4)
        yield "banding", noise + rng.normal(0, 1, (side, 1))
        yield "gradient", rng.poisson(200 + 100 * (x * rng.uniform(-1, 1) + y * rng.uniform(-1, 1)))
        yield "vignetting", rng.poisson(300 - rng.uniform(10, 100) * (x**2 + y**2))


def empty(checkpoint: str, scratch: Path) -> None:
    model, counts = zoo.load(checkpoint), dict[str, list[int]]()
    for seed in range(5):
        for kind, image in empty_images(np.random.default_rng(seed)):
            counts.setdefault(kind, []).append(model.predict(image).max())
    for kind, found in counts.items():
        print(f"{kind}: {sum(found)} objects, in {np.count_nonzero(found)} of {len(found)} images")


def speed(checkpoint: str, scratch: Path) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    import torch
    from cellpose.resnet_torch import CPnet

    torch.set_num_threads(1)
    with torch.inference_mode():
        (cellpose,) = median_seconds(
            partial(CPnet([2, 32, 64, 128, 256], 3, sz=3).eval(), torch.rand(1, 2, 512, 512))
        )
    print(f"Cellpose 3's network alone: {1000 * cellpose:.0f} ms")
    # Smaller images are mirrored to fill the field, so that the smallest nuclei are timed too.
    fields = [np.pad(image, (0, 512), "symmetric")[:512, :512].copy() for image in dsb_images()]
    model = zoo.load(checkpoint)
    seconds = median_seconds(*(partial(model.predict, field) for field in fields), repeats=3)
    for name, summarise in (("median", np.median), ("mean", np.mean), ("slowest", np.max)):
        print(f"ours, {name}: {1000 * summarise(seconds):.0f} ms, {cellpose / summarise(seconds):.1f}x")


def large(checkpoint: str, scratch: Path, side: int = 20_000, spacing: int = 50) -> None:
    rng = np.random.default_rng(0)
    image = tifffile.memmap(file := scratch / "large.tif", shape=(side, side), dtype=np.uint16)
    for top in range(0, side, spacing):
        strip = np.zeros((spacing, side), np.float32)
        for left in range(0, side, spacing):
            x, y, *radii = map(int, (*rng.integers(15, spacing - 15, 2), *rng.integers(9, 14, 2)))
            cv2.ellipse(strip, (left + x, y), radii, rng.uniform(0, 180), 0, 360, rng.uniform(400, 1000), -1)
        image[top : top + spacing] = cv2.GaussianBlur(strip, (0, 0), 1) + rng.normal(300, 20, strip.shape)
    image.flush()
    del image
    cost = measure(CYTOZOO, "predict", checkpoint, file, "-o", scratch / "out")
    found = np.count_nonzero(np.unique(tifffile.imread(scratch / "out/labels/large.tif")))
    print(
        f"{found} of {(side // spacing) ** 2} nuclei in {cost.wall_s:.0f} s, and {cost.peak_mb / 1e3:.2f} GB"
    )


def fine_tune(checkpoint: str, scratch: Path) -> None:
    for name in NEW_KINDS:
        folder = scratch / name
        for kind in ("images", "masks"):
            for number, file in enumerate(sorted((data(name) / kind).iterdir())):
                (place := folder / ("train" if number < 5 else "test") / kind).mkdir(
                    parents=True, exist_ok=True
                )
                shutil.copyfile(file, place / file.name)
        cost = measure(
            CYTOZOO,
            "train",
            "experiment=unet",
            f"init={checkpoint}",
            f"data.path={folder}",
            "-o",
            folder / "out",
        )
        before, after = (
            zoo.evaluate(model, {"data.path": folder, "overwrite": True}, scratch / "scores").metrics["ap50"]
            for model in (checkpoint, folder / "out")
        )
        print(f"{name}: AP {before:.3f} before, {after:.3f} after {cost.wall_s:.0f} s")


if __name__ == "__main__":
    for benchmark, folder in chosen(accuracy, empty, speed, large, fine_tune, names=sys.argv[1:2]):
        benchmark(sys.argv[2] if sys.argv[2:] else "unet.nuclei", folder)
