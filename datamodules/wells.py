"""Pictures of wells with their spheroids outlined, mixed with simulated ones that are never seen twice."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from zoo.assays.spheroids.simulator.scenes import random_scene
from zoo.assays.spheroids.simulator.training_views import WellViews
from zoo.datamodules.segmentation import BatchSource, PartlySimulatedData
from zoo.processing.encoders.wells import WellEncoder
from zoo.processing.samples import Samples
from zoo.processing.spheroid.close_ups import CLOSE_UP_PX
from zoo.tasks.batches import Crops, stack_tensors


@dataclass(eq=False, kw_only=True)
class WellData(PartlySimulatedData):
    default_encoder = WellEncoder
    n_outputs = 1

    def simulate(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        picture, covered = random_scene(rng, 2 * CLOSE_UP_PX, close_up=False)
        return picture, cv2.connectedComponents((covered > 0.5).view(np.uint8))[1]

    @property
    def input_shape(self) -> list[int]:
        return [1, CLOSE_UP_PX, CLOSE_UP_PX]

    def batch_source(self, chosen: Samples, is_training: bool) -> BatchSource:
        """Whole wells and close-ups, as ``find_silhouettes`` shows them to the network."""
        views = WellViews(list(chosen.pairs), self.share_for(is_training))

        def draw(rng: np.random.Generator) -> Iterator[Crops]:
            while True:
                images, covered = stack_tensors(views.draw(rng) for _ in range(self.batch_size))
                yield Crops(images[:, None], covered > 0.5, covered[:, None], covered.new_ones(covered.shape))

        return draw
