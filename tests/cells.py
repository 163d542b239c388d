"""Drawn cells, each in the middle of its crop, with neighbours at the edge."""

from pathlib import Path

import cv2
import numpy as np
import tifffile

KINDS = ("long", "ring", "round")


def draw_cell(kind, rng, side=40, channels=3, level=300, background=1000):
    """(channels, side, side). A negative ``level`` draws a stained cell, and a positive one a glowing one."""
    shape, middle = np.zeros((160, 160), np.float32), rng.normal(80, 3, 2)
    for angle in rng.uniform(0, 2 * np.pi, 2):
        cv2.circle(shape, (middle + 76 * np.array([np.cos(angle), np.sin(angle)])).astype(int), 28, 0.8, -1)
    axes = rng.uniform(62, 78) * np.array([1.25, 0.7] if kind == "long" else [1, 1])
    cv2.ellipse(shape, (middle, axes, rng.uniform(0, 180)), 1, -1)
    if kind == "ring":
        cv2.circle(shape, middle.astype(int), 16, 0.4, -1)
    shape = cv2.resize(cv2.GaussianBlur(shape, (0, 0), 3), (side, side), interpolation=cv2.INTER_AREA)
    stains = level * rng.lognormal(0, 0.1) * np.linspace(1, 0.6, channels)[:, None, None]
    return (background + stains * shape + rng.normal(0, 8, (channels, side, side))).astype(np.uint16)


def draw_cells(count, seed, **settings):
    """So many of each of ``KINDS``, and their labels."""
    rng, labels = np.random.default_rng(seed), np.repeat(KINDS, count)
    return np.stack([draw_cell(kind, rng, **settings) for kind in labels]), labels


def write_cells(folder, images, labels, runs=4):
    """As LABEL/RUN/file."""
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        path = Path(folder, label, f"run{number % runs}", f"{number:03}.tif")
        path.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, image, imagej=True, metadata={"axes": "CYX"})
    return Path(folder)
