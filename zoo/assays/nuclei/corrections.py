"""Masks and ROIs that a user corrected in napari or Fiji, read back in place of the segmenter's."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from zoo.errors import UserError
from zoo.io.annotations.rois import Roi, read_rois
from zoo.io.files import require_path
from zoo.io.images import read_labels

SUFFIXES = (".tif", ".tiff", ".png", ".zip", ".roi")
KEPT, DROPPED = "nucleus", "dropped"
"""How the names of our ROIs begin. A number follows."""


class Correction:
    """The corrected file of one series."""

    def __init__(self, path: Path, shape: tuple[int, int, int, int], planes_per_label: int) -> None:
        """`shape` is the labels' (T, Z, Y, X). Under the paper's method one label spans several planes."""
        self.path, self._shape, self._planes_per_label = path, shape, planes_per_label

    def labels(self, time: int) -> np.ndarray:
        """(Z, Y, X), with one number for each nucleus."""
        if self.path.suffix.lower() in (".zip", ".roi"):
            return _rasterise_rois(((z, roi) for t, z, roi in self._rois if t == time), self._shape[1:])
        labels = self._image[time]
        is_mask = np.count_nonzero(labels == labels.max()) == np.count_nonzero(labels)
        # A binary mask is split into instances by connected components.
        if not (is_mask and labels.max() in (1, 255)):
            return labels
        from skimage.measure import label

        return label(labels).astype(np.int32)

    @cached_property
    def _image(self) -> np.ndarray:
        labels = read_labels(self.path)
        times, planes, height, width = self._shape
        # Fiji saves planes and time points as one run of pages.
        if labels.shape[-2:] != (height, width) or labels.size != times * planes * height * width:
            expected = tuple(size for size in self._shape if size > 1)
            raise UserError(f"{self.path} has the shape {labels.shape}, but its image needs {expected}.")
        return labels.reshape(self._shape)

    @cached_property
    def _rois(self) -> list[tuple[int, int, Roi]]:
        rois = read_rois(self.path, self._shape[2:])
        return [(*self._locate_roi(roi), roi) for roi in rois if not roi.name.startswith(DROPPED)]

    def _locate_roi(self, roi: Roi) -> tuple[int, int]:
        times, planes = self._shape[:2]
        time, plane = roi.time, roi.plane
        if time is None and times > 1:
            time, plane = plane, None  # in a plain time series, Fiji's running number is the time
        if (time is None and times > 1) or (plane is None and planes > 1):
            raise UserError(
                f"{self.path}: the ROI '{roi.name}' belongs to no plane. In Fiji's ROI Manager, "
                "give it a position under Properties."
            )
        # In a single plane, the running number can only be a channel.
        time, plane = time or 0, (plane or 0) // self._planes_per_label if planes > 1 else 0
        if time >= times or plane >= planes:
            raise UserError(f"{self.path}: the ROI '{roi.name}' lies beyond the image's last plane.")
        return time, plane


def find_correction(folder: str, stem: str, above: Sequence[str]) -> Path | None:
    """The file in `folder` that is named as the labels or ROIs of `stem` were.

    Those may mirror some of the folders `above` the stem's too, if an analysis of more inputs made them.
    """
    root = require_path(folder)
    if root.is_file():
        return root if root.stem == Path(stem).name else None
    for start in range(len(above) + 1):
        places = (root.joinpath(*above[start:], stem + suffix) for suffix in SUFFIXES)
        if candidates := [path for path in places if path.is_file()]:
            break
    if len(candidates) > 1:
        raise UserError(f"Both {candidates[0]} and {candidates[1]} are there. Keep the one you corrected.")
    return candidates[0] if candidates else None


def _rasterise_rois(placed: Iterable[tuple[int, Roi]], shape: tuple[int, int, int]) -> np.ndarray:
    """Our ROIs keep their numbers. A new one is drawn over them as in the app."""
    from zoo.processing.instances.label_editing import LabelEditor

    labels = np.zeros(shape, np.int32)
    drawn, last = [], 0
    for plane, roi in sorted(placed, key=lambda pair: pair[0]):
        if ours := re.match(rf"{KEPT}-(\d+)", roi.name):
            labels[plane][roi.box][roi.mask] = int(ours[1])
            last = max(last, int(ours[1]))
        elif roi.mask.any():
            drawn.append((plane, roi))
    editor = LabelEditor(labels, last + 1)
    for plane, roi in drawn:
        editor.draw(plane, roi.box, roi.mask)
    return labels
