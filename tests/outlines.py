"""Small labelled images for the segmentation tests."""

from pathlib import Path

import numpy as np
import tifffile
from skimage import draw


def ellipses(
    seed: int, shape: tuple[int, int] = (96, 96), diameter_px: float = 18, tries: int = 40
) -> np.ndarray:
    """Labels of ellipses that may touch but never overlap."""
    rng = np.random.default_rng(seed)
    labels = np.zeros(shape, np.int32)
    count = 0
    for _ in range(tries):
        radii = diameter_px / 2 * rng.uniform(0.8, 1.2, 2)
        centre = rng.uniform(radii.max(), np.array(shape) - radii.max())
        pixels = draw.ellipse(*centre, *radii, shape, rng.uniform(0, np.pi))
        if not labels[pixels].any():
            labels[pixels] = count = count + 1
    return labels


def stained(labels: np.ndarray, seed: int = 0) -> np.ndarray:
    """A 12-bit fluorescence image of ``labels``, with an offset."""
    rng = np.random.default_rng(seed)
    brightness = np.append(0, rng.uniform(500, 1000, labels.max()))
    return (300 + brightness[labels] + rng.normal(0, 25, labels.shape)).astype(np.uint16)


def write_outlined(folder: Path, count: int = 8, shape: tuple[int, int] = (64, 64)) -> Path:
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True)
    for seed in range(count):
        labels = ellipses(seed, shape, tries=8)
        tifffile.imwrite(folder / "images" / f"field_{seed}.tif", stained(labels, seed))
        tifffile.imwrite(folder / "masks" / f"field_{seed}.tif", labels)
    return folder
