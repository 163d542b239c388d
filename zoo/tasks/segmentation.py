"""Instance segmentation, by predicting the maps of ``zoo.processing.instances.flow_targets``."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from zoo.processing.instances.flow_targets import DEPTH, FLOW, FOREGROUND, SIZE
from zoo.tasks.base import Task


class Segmentation(Task):
    """Calling it gives the fields, with the foreground as logits. A batch is the datamodule's ``Crops``."""

    kind = "segmentation"

    def on_fit_start(self) -> None:
        self.network.to(memory_format=torch.channels_last)

    def outcome(self, outputs: Tensor, classes: Tensor) -> Tensor:
        return outputs[:, FOREGROUND].sigmoid().mean(dim=(1, 2))

    def loss(self, batch: Any) -> Tensor:
        found = self(batch.image).float().contiguous()
        inside = batch.fields[:, FOREGROUND]
        errors = (found - batch.fields).square()
        outline = binary_cross_entropy_with_logits(found[:, FOREGROUND], inside, reduction="none")
        shape = errors[:, DEPTH] + inside * errors[:, FLOW].sum(dim=1)
        return (batch.weights * (outline + 2 * shape) + 0.5 * inside * errors[:, SIZE]).mean()
