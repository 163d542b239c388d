"""Outlines the cells in a flow channel, with a U-Net or a Mask R-CNN."""

from dataclasses import asdict
from typing import Any, ClassVar

import cv2
import numpy as np

from zoo.pretrained.segmenter import NARROWEST_IMAGE_PX, Segmenter
from zoo.processing.borders import content_window
from zoo.processing.encoders.channel import (
    BINNING,
    FAINTEST,
    binned,
    find_mirror,
    finite,
    lone_background,
    scaled,
)
from zoo.processing.instances.decoding import Thresholds, decode, logit
from zoo.processing.instances.flow_targets import FOREGROUND, typical_diameter
from zoo.processing.instances.fragments import join_fragments
from zoo.processing.instances.inference import enlarged
from zoo.processing.instances.tiling import label_in_tiles

DIAMETER_PX = 25
"""Of a white cell, as the network sees it."""
SMALL_PX = 16
WALL_DEPTH = 0.12  # of the way from the usual grey to the darkest
VALUES_PER_BATCH = 40_000
THRESHOLDS = Thresholds(area=0.03, border_area=0.03)


class ChannelSegmenter(Segmenter):
    """``predict`` takes a raw frame. The assay, which knows the empty channel, calls ``outline``."""

    defaults: ClassVar[dict[str, Any]] = asdict(THRESHOLDS)
    candidates: ClassVar[dict[str, tuple[Any, ...]]] = {"score": (0.3, 0.4, 0.5, 0.6, 0.7, 0.8)}

    def predict_planes(self, stack: np.ndarray, diameter_px: float | None = None) -> np.ndarray:
        labels = np.zeros(stack.shape, np.int32)
        binning = max(1, round(diameter_px / DIAMETER_PX)) if diameter_px else BINNING

        def segment(tile: np.ndarray) -> np.ndarray:
            found = self._labels(tile, binning)
            is_small = not diameter_px and (typical_diameter(found) or 0) < SMALL_PX * binning
            return self._labels(tile, 1) if is_small else found

        for whole, all_labels in zip(stack, labels, strict=True):
            window = content_window(whole)
            mirror = find_mirror(whole[window])
            frame, out = finite(mirror.apply(whole[window])), mirror.apply(all_labels[window])
            if min(frame.shape) < NARROWEST_IMAGE_PX:
                continue
            background = lone_background(frame)
            difference = frame - background
            label_in_tiles(difference, segment, out, self.tile_px, 4 * DIAMETER_PX * binning)
            out[:] = _without_flaws(out, difference, background)
        return labels

    def outline(
        self, differences: np.ndarray, channels: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Labels that run on through the planes, and a map that is 0 on their outlines.

        Args:
            differences: (N, Y, X) windows of frames, less the empty channel.
            channels: The empty channel in each, whose walls show where a cell is squeezed.
        """
        inputs = scaled(differences)[:, None]
        step = max(1, VALUES_PER_BATCH // inputs[0].size)
        outputs = np.concatenate([self.runtime(inputs[at : at + step]) for at in range(0, len(inputs), step)])
        # One above the other, the planes are decoded in one go.
        maps = outputs.swapaxes(0, 1).reshape(outputs.shape[1], -1, outputs.shape[-1])
        if self.spec.kind == "detection":
            numbers = outputs[:, 1] * (outputs[:, 0] > self.thresholds["score"])
            numbers += (numbers > 0) * numbers.max() * np.arange(len(numbers))[:, None, None]
            labels = np.searchsorted(np.union1d(numbers, [0]), numbers).astype(np.int32)
            inside = np.stack(
                [cv2.GaussianBlur((plane > 0).astype(np.float32), (0, 0), 0.8) - 0.5 for plane in labels]
            )
        else:
            thresholds, inside = Thresholds(**self.thresholds), np.tanh(maps[FOREGROUND] / 2)
            labels = decode(maps, thresholds, DIAMETER_PX)
            if channels is not None:
                foreground = maps[FOREGROUND] > logit(thresholds.foreground)
                picture, channel = differences.reshape(labels.shape), channels.reshape(labels.shape)
                labels = join_fragments(labels, foreground, inside, picture, channel)
        return labels.reshape(differences.shape), inside.reshape(differences.shape)

    def _labels(self, difference: np.ndarray, binning: int) -> np.ndarray:
        whole = np.pad(difference, [(0, -side % binning) for side in difference.shape], "edge")
        (labels,), (inside,) = self.outline(binned(whole, binning)[None])
        found = enlarged(labels, inside, whole.shape)[: difference.shape[0], : difference.shape[1]]
        return np.searchsorted(np.union1d(found, [0]), found).astype(np.int32)


def _without_flaws(labels: np.ndarray, difference: np.ndarray, background: np.ndarray) -> np.ndarray:
    """A lone frame keeps the chip's flaws. Faint ones, and those beyond straight walls, are no cells."""
    level, rows = np.median(background), np.nonzero(labels)[0]
    ids, depth = labels[labels > 0], level - (background + difference).min()
    strongest = np.zeros(labels.max() + 1, np.float32)
    np.maximum.at(strongest, ids, np.abs(difference[labels > 0]))
    kept = strongest > FAINTEST * depth
    walls = np.flatnonzero(background[:, 0] < level - WALL_DEPTH * depth)
    if len(walls) and walls[0] < len(labels) / 2 < walls[-1]:
        middles = np.bincount(ids, rows, len(kept)) / np.bincount(ids, minlength=len(kept)).clip(min=1)
        kept &= (walls[0] < middles) & (middles < walls[-1])
    return (np.cumsum(kept) * kept)[labels]
