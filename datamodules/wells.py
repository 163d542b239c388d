"""Pictures of wells with their spheroids outlined, mixed with simulated ones that are never seen twice."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import polars as pl
import torch
from torch import Tensor

from zoo.assays.spheroids.looks import mottle
from zoo.assays.spheroids.scenes import random_scene
from zoo.datamodules.segmentation import DrawnBatches, PartlySimulatedData
from zoo.processing.chance import log_uniform
from zoo.processing.encoders.wells import WellEncoder, standardise
from zoo.processing.intensity import resize
from zoo.processing.samples import Samples
from zoo.processing.silhouettes import CLOSE_UP_PX

SIMULATED_PICTURES = 200
LONGEST_SOURCE_PX = 512
CLOSE_UP_SHARE = 0.55


@dataclass(eq=False, kw_only=True)
class WellData(PartlySimulatedData):
    def read(self) -> Samples:
        self.encoder = self.encoder or WellEncoder()
        if self.path is not None:
            return super().read()
        rng = np.random.default_rng([self.seed, SIMULATED_PICTURES])
        scenes = [random_scene(rng, 2 * CLOSE_UP_PX, close_up=False) for _ in range(SIMULATED_PICTURES)]
        labels = [cv2.connectedComponents((covered > 0.5).view(np.uint8))[1] for _, covered in scenes]
        info = pl.DataFrame({"sample": range(1, len(scenes) + 1)}).cast(pl.String)
        return Samples([picture for picture, _ in scenes], info, labels)

    @property
    def input_shape(self) -> list[int]:
        return [1, CLOSE_UP_PX, CLOSE_UP_PX]

    @property
    def n_outputs(self) -> int:
        return 1

    def loader(self, chosen: Samples, is_training: bool) -> "Views":
        return Views(self, chosen, is_training)


class Views(DrawnBatches):
    """Batches of whole wells and close-ups, as ``zoo.processing.silhouettes`` shows them to the network."""

    def __init__(self, data: WellData, chosen: Samples, is_training: bool) -> None:
        super().__init__(data, is_training)
        self.simulated_share = data.share_for(is_training)
        self.sources = [_shrunk(*pair) for pair in zip(chosen.inputs, chosen.targets, strict=True)]

    def batches(self, rng: np.random.Generator) -> Iterator[tuple[Tensor, ...]]:
        while True:
            views = [self._view(rng) for _ in range(self.data.batch_size)]
            yield tuple(torch.from_numpy(np.stack(part)[:, None]) for part in zip(*views, strict=True))

    def _view(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        close_up = rng.random() < CLOSE_UP_SHARE
        if rng.random() < self.simulated_share:
            picture, covered = random_scene(rng, CLOSE_UP_PX, close_up)
        else:
            picture, covered = _window(self.sources[rng.integers(len(self.sources))], close_up, rng)
        return standardise(picture ** log_uniform(rng, 0.65, 1.5)), covered


def _shrunk(picture: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(Y, X, 2): the picture from 0.1 to 1, and its cover."""
    scale = min(1, LONGEST_SOURCE_PX / max(picture.shape))
    shape = tuple(max(1, round(side * scale)) for side in picture.shape)
    picture = cv2.normalize(np.nan_to_num(picture.astype(np.float32)), np.empty(0), 0.1, 1, cv2.NORM_MINMAX)
    return np.dstack([resize(picture, shape), resize((labels > 0).astype(np.float32), shape)])


def _window(source: np.ndarray, close_up: bool, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Turned, stretched, and lit differently."""
    inside = np.argwhere(source[::4, ::4, 1] > 0.5) * 4
    if close_up and len(inside):
        side = 2 * np.sqrt(16 * len(inside) / np.pi) * log_uniform(rng, 1.4, 3.2)
        middle = inside.mean(axis=0) + rng.normal(0, 0.04 * side, 2)
    else:
        side = min(source.shape[:2]) * rng.uniform(0.7, 1.1)
        middle = np.array(source.shape[:2]) / 2 + rng.normal(0, 0.08 * side, 2)
    turn, fine = rng.uniform(0, 2 * np.pi), 2 * CLOSE_UP_PX
    axes = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) * side / fine
    axes *= np.exp(rng.normal(0, 0.07, 2)) * [1, rng.choice([-1, 1])]
    matrix = np.column_stack([axes, middle[::-1] - axes.sum(axis=1) * fine / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpAffine(source, matrix, (fine, fine), flags=flags, borderMode=cv2.BORDER_REFLECT)
    picture, covered = cv2.split(cv2.resize(warped, (CLOSE_UP_PX,) * 2, interpolation=cv2.INTER_AREA))
    picture = cv2.GaussianBlur(picture, (0, 0), log_uniform(rng, 0.2, 1))
    picture *= np.exp(rng.uniform(0, 0.15) * mottle(rng, picture.shape, CLOSE_UP_PX / 2))
    noise = log_uniform(rng, 0.001, 0.02) * rng.standard_normal(picture.shape, np.float32)
    return (picture + noise).clip(0, rng.uniform(0.85, 1.5)), covered
