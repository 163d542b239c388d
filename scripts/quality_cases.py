"""Images whose true count or area is known, as they are and degraded, for measuring the quality flags."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import skimage.data
from numpy.random import Generator

from zoo.io.images import read_image, read_labels
from zoo.processing.instances.flow_targets import typical_diameter
from zoo.processing.random_fields import log_uniform

NATURAL, DEGRADED, FOREIGN = "natural", "degraded", "foreign"
LABELLED = {
    # Each source, with the step between the images that are taken.
    ("nuclei", "tuning"): {"nuclei/dsb2018/train": 8, "nuclei/bsst265": 4, "nuclei/aitslab": 4},
    ("nuclei", "test"): {"nuclei/dsb2018/test": 1, "nuclei/coelho_u2os": 1, "nuclei/ctc_gold": 1},
    ("spheroids", "tuning"): {"spheroids/masks/brain_organoids": 1},
    ("spheroids", "test"): {"spheroids/masks/glioblastoma_nikon": 1, "spheroids/masks/glioblastoma_leica": 1},
}
# Other stains and other subjects, in which nothing should be found.
UNLABELLED = {
    ("nuclei", "tuning"): (
        "plates/bbbc022/*_w[2-5]*",
        "plates/bbbc013/images/*_[A-D]01_s1_w1.tif",  # untreated, so the GFP is in the cytoplasm
        "spheroids/unlabelled/image_?.tiff",
    ),
    ("nuclei", "test"): (
        "plates/speckles/*h2ax*",
        "spheroids/masks/glioblastoma_*/images/*1.png",
        "spheroids/organoids/pancreatic/images/*",
        "deformability/blood_masks/images/*",
    ),
    ("spheroids", "tuning"): ("plates/bbbc022/*_A01_*", "nuclei/dsb2018_histology/images/0*"),
    ("spheroids", "test"): ("nuclei/ctc_gold/images/*", "spheroids/organoids/pancreatic/images/*"),
}
PHOTOGRAPHS = ("camera", "brick", "grass", "gravel", "text", "moon", "page", "clock", "microaneurysms")
SIMULATED_WELLS = 130


class Case(NamedTuple):
    source: str
    kind: str
    change: str
    image: np.ndarray
    truth: np.ndarray


def defocus(image: np.ndarray, truth: np.ndarray, rng: Generator) -> np.ndarray:
    """A disc-shaped blur, of up to an object's size. The camera's noise stays as it was."""
    radius = max(1, round(log_uniform(rng, 0.05, 0.6) * (typical_diameter(truth) or 20)))
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2).astype(np.float32)
    noise = 1.5 * np.median(np.abs(image - cv2.blur(image, (3, 3))))
    return cv2.filter2D(image, -1, disc / disc.sum()) + rng.normal(0, noise, image.shape)


def overexpose(image: np.ndarray, truth: np.ndarray, rng: Generator) -> np.ndarray:
    """The detector's ceiling lies somewhere between the background and the objects' brighter parts."""
    dark, bright = sorted(float(np.median(image[part])) for part in (truth > 0, truth == 0))
    return image.clip(max=dark + log_uniform(rng, 0.08, 1.5) * (bright - dark))


def underexpose(image: np.ndarray, truth: np.ndarray, rng: Generator) -> np.ndarray:
    contrast = abs(np.median(image[truth > 0]) - np.median(image[truth == 0]))
    return image + rng.normal(0, log_uniform(rng, 0.15, 3) * contrast, image.shape)


CHANGES: dict[str, Callable[[np.ndarray, np.ndarray, Generator], np.ndarray]] = {
    "defocus": defocus,
    "overexposure": overexpose,
    "noise": underexpose,
}


def list_cases(data: Path, assay: str, subset: str) -> Iterator[Case]:
    """``subset`` is "tuning", of sources that the shipped networks may learn from, or "test"."""
    rng = np.random.default_rng(0)
    for source, image, truth in _list_labelled(data, assay, subset):
        yield Case(source, NATURAL, "none", image, truth)
        for name, change in CHANGES.items():
            changed = change(image.astype(np.float32), truth, rng)
            yield Case(source, DEGRADED, name, changed.astype(np.float32), truth)
    files = [file for pattern in UNLABELLED[assay, subset] for file in sorted(data.glob(pattern))]
    pictures = [(file.relative_to(data).parts[1], read_image(file)[0]) for file in files]
    if subset == "test":
        pictures += [("photographs", getattr(skimage.data, name)()) for name in PHOTOGRAPHS]
    for source, image in pictures:
        yield Case(source, FOREIGN, "none", image, np.zeros(image.shape, np.int32))


def _list_labelled(data: Path, assay: str, subset: str) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for source, step in LABELLED[assay, subset].items():
        for file in sorted((data / source / "images").iterdir())[::step]:
            truth = read_labels(file.parent.with_name("masks") / file.name)
            yield source.split("/", 1)[1].removeprefix("masks/"), read_image(file).min(axis=0), truth
    if (assay, subset) == ("spheroids", "tuning"):  # few real spheroids with masks may be learnt from
        from zoo.assays.spheroids.simulator.scenes import random_scene

        for seed in range(SIMULATED_WELLS):
            picture, covered = random_scene(np.random.default_rng(seed), 320, close_up=seed % 2 == 0)
            if 0 < (truth := cv2.connectedComponents((covered > 0.5).view(np.uint8))[1]).max() < 2:
                yield "simulated", picture, truth
