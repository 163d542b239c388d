"""Frames of a flow channel, in cell/ and empty/; or simulated ones."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import PositiveInt

from zoo.assays.deformability.simulator.scenes import random_scene
from zoo.datamodules.arrays import ArrayDataModule
from zoo.datamodules.images import read_labelled
from zoo.io.images import read_image
from zoo.processing.encoders.channel import BINNING, FrameEncoder
from zoo.processing.random_fields import Rng, log_uniform
from zoo.processing.samples import Samples

SCENE_SHAPE = (56, 112)
LEAST_CELL_PX = 25
LEAST_SIGNAL = 150.0
"""Summed squares of a cell's signal over the noise. Less cannot be seen, and would teach false alarms."""


@dataclass(eq=False, kw_only=True)
class FrameData(ArrayDataModule):
    tags_simulated = False

    simulated_frames: PositiveInt = 2000

    def read(self) -> Samples:
        self.encoder = self.encoder or FrameEncoder()
        if self.path is not None:
            greys, info = read_labelled(self.path, _read_grey)
            return Samples(greys.arrays, info.with_columns(reason=greys.reasons))
        rng = np.random.default_rng([self.seed, self.simulated_frames])
        has_cell = np.arange(self.simulated_frames) % 2 == 0
        frames = [_frame(rng, bool(wanted)) for wanted in has_cell]
        return Samples(frames, pl.DataFrame({"label": np.where(has_cell, "cell", "empty")}))

    def augment(self, inputs: np.ndarray, rng: Rng) -> np.ndarray:
        mirrored = inputs[:, :, :: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
        return mirrored * rng.choice(np.array([-1, 1], np.float32), (len(inputs), 1, 1, 1))


def _read_grey(path: Path) -> np.ndarray:
    return read_image(path).mean(axis=0, dtype="f4")


def _frame(rng: Rng, has_cell: bool) -> np.ndarray:
    """Most have lost their background, as in an analysis. It is drawn small, and enlarged."""
    while True:
        scene = random_scene(rng, SCENE_SHAPE, int(has_cell), log_uniform(rng, 4, 18))
        difference, inside = scene.frame - scene.background, scene.labels > 0
        noise = np.std(np.diff(difference[~inside]))
        signal = np.square(difference[inside] / noise * 2**0.5).sum() - inside.sum()
        if not has_cell or (inside.sum() > LEAST_CELL_PX and signal > LEAST_SIGNAL):
            frame = difference if rng.random() < 0.75 else scene.frame - 1
            return frame.astype(np.float16).repeat(BINNING, axis=0).repeat(BINNING, axis=1)
