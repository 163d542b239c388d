"""Pictures of wells with their spheroids outlined, mixed with simulated ones that are never seen twice."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from zoo.assays.spheroids.simulator.scenes import random_scene
from zoo.assays.spheroids.simulator.training_views import WellViews
from zoo.datamodules.segmentation import DrawnBatches, PartlySimulatedData
from zoo.processing.encoders.wells import WellEncoder
from zoo.processing.samples import Samples
from zoo.processing.spheroid.close_ups import CLOSE_UP_PX


@dataclass(eq=False, kw_only=True)
class WellData(PartlySimulatedData):
    default_encoder = WellEncoder

    def simulate(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        picture, covered = random_scene(rng, 2 * CLOSE_UP_PX, close_up=False)
        return picture, cv2.connectedComponents((covered > 0.5).view(np.uint8))[1]

    @property
    def input_shape(self) -> list[int]:
        return [1, CLOSE_UP_PX, CLOSE_UP_PX]

    @property
    def n_outputs(self) -> int:
        return 1

    def loader(self, chosen: Samples, is_training: bool) -> "Views":
        return Views(self, chosen, is_training)


class Views(DrawnBatches):
    """Batches of whole wells and close-ups, as ``find_silhouettes`` shows them to the network."""

    def __init__(self, data: WellData, chosen: Samples, is_training: bool) -> None:
        super().__init__(data, is_training)
        self.views = WellViews(
            zip(chosen.inputs, chosen.ground_truth, strict=True), data.share_for(is_training)
        )

    def batches(self, rng: np.random.Generator) -> Iterator[tuple[Tensor, ...]]:
        while True:
            views = [self.views.draw(rng) for _ in range(self.data.batch_size)]
            yield tuple(torch.from_numpy(np.stack(part)[:, None]) for part in zip(*views, strict=True))
