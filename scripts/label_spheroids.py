"""Gathers the real pictures that unet.spheroid learns from, in $CYTOZOO_DATA/spheroids, with their masks.

    python scripts/label_spheroids.py spheroids.npz

The brain organoids have their authors' masks. The others are model-labelled: SAM 2.1 outlines what a rough
box holds. It downloads that model.
"""

import os
import sys
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

import zoo
from zoo.pretrained.prompt_segmenter import PromptSegmenter

LONGEST_SIDE_PX = 512
EMPTY = "image_19"
# The first is kept to test blurred copies of it. The others hold a fibre or a precipitate.
LEFT_OUT = ("image_1", "image_21", "image_22", "image_37")


def read_grey(path: Path) -> np.ndarray:
    picture = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    picture = (picture[..., :3].min(axis=2) if picture.ndim == 3 else picture).astype(np.float32)
    if (scale := LONGEST_SIDE_PX / max(picture.shape)) < 1:
        picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.normalize(picture, np.empty(0), 0, 255, cv2.NORM_MINMAX).round().astype(np.uint8)


def keep_body(mask: np.ndarray, narrowest_px: int) -> np.ndarray:
    """The largest patch, without holes or the single cells that cling to it."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (narrowest_px, narrowest_px))
    filled = ndimage.binary_fill_holes(mask).view(np.uint8)
    labels = ndimage.label(cv2.morphologyEx(filled, cv2.MORPH_OPEN, disc))[0]
    return labels == 1 + np.bincount(labels.ravel())[1:].argmax()


def find_rough_box(picture: np.ndarray) -> np.ndarray:
    """Left, top, right and bottom of the largest round patch of sharp detail."""
    detail = cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    largest = keep_body(ndimage.binary_closing(detail > 0.2 * np.quantile(detail, 0.999)), 21)
    left, top, width, height = cv2.boundingRect(largest.view(np.uint8))
    return np.array([left, top, left + width, top + height])


def outline_mosaic(pictures: list[np.ndarray], teacher: PromptSegmenter) -> list[np.ndarray]:
    """Masks for small pictures. They lie side by side, so that the encoder runs once."""
    side, across = max(max(picture.shape) for picture in pictures), int(np.ceil(np.sqrt(len(pictures))))
    mosaic = np.zeros((across * side, across * side), np.uint8)
    boxes, windows = [], []
    for index, picture in enumerate(pictures):
        top, left = side * (index // across), side * (index % across)
        windows.append(np.s_[top : top + picture.shape[0], left : left + picture.shape[1]])
        mosaic[windows[-1]] = picture
        boxes.append(find_rough_box(picture) + [left, top] * 2)
    labels = teacher.predict(mosaic, boxes=boxes)
    return [keep_body(labels[window] == number, 15) for number, window in enumerate(windows, 1)]


def main(output: Path) -> None:
    data = Path(os.environ["CYTOZOO_DATA"], "spheroids")
    pairs = {}
    for file in sorted(data.glob("masks/brain_organoids/images/*")):
        pairs[f"brain.{file.stem}"] = read_grey(file), read_grey(file.parents[1] / "masks" / file.name) > 127
    empty = read_grey(data / "unlabelled" / f"{EMPTY}.tiff")
    pairs[f"sarcoma.{EMPTY}"] = empty, np.zeros(empty.shape, bool)

    teacher = zoo.load("sam2.tiny")
    sarcoma = [file for file in sorted(data.glob("unlabelled/*")) if file.stem not in (EMPTY, *LEFT_OUT)]
    mosaics = [("sarcoma", sarcoma[start::3]) for start in range(3)]
    for source, files in (*mosaics, ("fluorescent", sorted(data.glob("fluorescent/*")))):
        pictures = [read_grey(file) for file in files]
        for file, picture, mask in zip(files, pictures, outline_mosaic(pictures, teacher), strict=True):
            pairs[f"{source}.{file.stem}"] = picture, mask
    np.savez_compressed(output, allow_pickle=False, **{name: np.stack(pair) for name, pair in pairs.items()})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
