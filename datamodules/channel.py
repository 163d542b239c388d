"""Frames of a flow channel with their cells outlined, mixed with simulated ones that are never seen twice."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from zoo.assays.deformability.simulator.scenes import random_scene
from zoo.datamodules.segmentation import BatchSource, PartlySimulatedData
from zoo.processing.encoders.channel import (
    BINNING,
    ChannelEncoder,
    bin_pixels,
    estimate_background,
    scale_contrast,
    subtract_background,
)
from zoo.processing.instances.flow_targets import (
    FLOW_X,
    FLOW_Y,
    FOREGROUND,
    SIZE_UNIT_PX,
    fields_from_labels,
    pixel_weights,
)
from zoo.processing.random_fields import Rng, log_uniform
from zoo.processing.samples import Samples
from zoo.tasks.batches import Crops, stack_tensors

SHAPES = ((48, 48), (32, 48), (48, 80), (48, 80), (80, 112))
"""Those of the assay's windows, and larger ones."""
MIRRORS: tuple[dict[int, int], ...] = ({}, {-2: FLOW_Y}, {-1: FLOW_X}, {-2: FLOW_Y, -1: FLOW_X})
View = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A difference from the background, the share of each pixel that is cell, and labels."""


@dataclass(eq=False, kw_only=True)
class ChannelData(PartlySimulatedData):
    tags_simulated = False
    default_encoder = ChannelEncoder

    def simulate(self, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
        scene = random_scene(rng, (96, 320), int(rng.integers(1, 4)), rng.uniform(10, 26))
        return scene.frame, scene.labels

    @property
    def input_shape(self) -> list[int]:
        return [1, 64, 64]

    def batch_source(self, chosen: Samples, is_training: bool) -> BatchSource:
        """Batches of one of ``SHAPES`` each."""
        sources = [(subtract_background(frame), labels) for frame, labels in chosen.pairs]
        shapes = SHAPES * (2 if is_training and self.steps_per_epoch > 40 else 1)

        def draw_window(shape: tuple[int, int], rng: Rng) -> View:
            if rng.random() < self.share_for(is_training):
                return _simulate_window(shape, rng)
            return _cut_window(*sources[rng.integers(len(sources))], shape, rng)

        def draw_batch(shape: tuple[int, int], rng: Rng) -> Crops:
            crops = [_add_targets(*draw_window(shape, rng), rng) for _ in range(self.batch_size)]
            return Crops(*stack_tensors(crops))

        def draw(rng: Rng) -> Iterator[Crops]:
            while True:
                yield from _mirror_batches([draw_batch(shape, rng) for shape in shapes], rng)

        return draw


def _mirror_batches(batches: list[Crops], rng: Rng) -> Iterator[Crops]:
    """Drawing a batch costs more than learning from it, so each is shown in its four mirrorings."""
    for at in rng.permutation(len(MIRRORS) * len(batches)):
        axes = MIRRORS[at // len(batches)]
        mirrored = Crops(*(part.flip(list(axes)) for part in batches[at % len(batches)]))
        mirrored.fields[:, list(axes.values())] *= -1
        yield mirrored


def _add_targets(difference: np.ndarray, covered: np.ndarray, labels: np.ndarray, rng: Rng) -> tuple:
    fields = fields_from_labels(labels, SIZE_UNIT_PX)
    fields[FOREGROUND] = covered
    # In a whole frame, something stronger may lie outside this window.
    gain = log_uniform(rng, 0.1, 1) if rng.random() < 0.25 else 1
    image = np.arcsinh(gain * np.sinh(2 * scale_contrast(difference)), dtype=np.float32) / 2
    return image[None], labels, fields, pixel_weights(labels, 1.5 * SIZE_UNIT_PX)


def _simulate_window(shape: tuple[int, int], rng: Rng) -> View:
    largest = 0.42 * shape[0]
    is_typical = rng.random() < 0.35
    radius = min(largest, rng.normal(12.5, 2)) if is_typical else log_uniform(rng, largest / 5, largest)
    binning = BINNING if rng.random() < 0.3 and shape[0] < 64 else 1
    cells = rng.choice([0, 1, 2, 3, 4], p=[0.07, 0.43, 0.3, 0.12, 0.08])
    scene = random_scene(rng, (shape[0] * binning, shape[1] * binning), cells, radius * binning)
    # A lone frame has no measured background, and keeps its dirt and some or all of its walls.
    guesses = (scene.background, estimate_background(scene.background), np.median(scene.background))
    difference = scene.frame - guesses[rng.choice(3, p=[0.7, 0.22, 0.08])]
    return _bin_window(difference, scene.covered, scene.labels, binning)


def _cut_window(difference: np.ndarray, labels: np.ndarray, shape: tuple[int, int], rng: Rng) -> View:
    """A window near a cell, mirrored and magnified at random."""
    inside = np.argwhere(labels)
    middle = inside[rng.integers(len(inside))] if len(inside) else rng.uniform(0, labels.shape)
    axes = np.diag(rng.choice([-1, 1], 2) * log_uniform(rng, 0.5, 1.2))
    size = (shape[1] * BINNING, shape[0] * BINNING)
    matrix = np.column_stack([axes, middle[::-1] - axes @ (size * rng.uniform(0.3, 0.7, 2))])

    def warp(plane: np.ndarray, interpolation: int) -> np.ndarray:
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(plane.astype(np.float32), matrix, size, flags=flags)

    planes = warp(difference, cv2.INTER_LINEAR), warp(labels > 0, cv2.INTER_LINEAR)
    return _bin_window(*planes, warp(labels, cv2.INTER_NEAREST), BINNING)


def _bin_window(difference: np.ndarray, covered: np.ndarray, labels: np.ndarray, binning: int) -> View:
    covered = bin_pixels(covered, binning)
    largest = labels.reshape(len(covered), binning, -1, binning).max(axis=(1, 3))
    return bin_pixels(difference, binning), covered, (largest * (covered > 0.5)).astype(np.int32)
