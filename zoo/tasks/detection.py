"""Instance segmentation by detection: a box for each object, then its mask."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import MultiStepLR
from torchvision.ops import masks_to_boxes

from zoo.tasks.base import Task

_FIRST_TRAINED_LEVEL = {"heads": 6, "deep": 4}


class Detection(Task):
    """Trains the heads alone for ``heads_epochs``, then also levels 4 and up for ``deep_epochs``.

    After that, all weights learn. Without a scheduler, the rate falls to a tenth after the heads' epochs.
    """

    kind = "detection"
    stores_graph = False
    network: Any

    def __init__(
        self,
        network: nn.Module,
        input_shape: list[int],
        n_outputs: int,
        heads_epochs: int = 0,
        deep_epochs: int = 0,
    ) -> None:
        super().__init__(network, input_shape, n_outputs)
        self.heads_epochs, self.deep_epochs = heads_epochs, deep_epochs
        self._frozen: list[nn.Parameter] = []

    def infer(self, inputs: Tensor) -> Tensor:
        """(N, 2, Y, X): the score of the best detection that covers each pixel, and its number."""
        maps = []
        for image, found in zip(inputs, self(inputs), strict=True):
            claims = (found["masks"][:, 0] > 0.5) * found["scores"][:, None, None]
            score, number = torch.cat([torch.zeros_like(image[:1]), claims]).max(dim=0)
            maps.append(torch.stack([score, number * (score > 0)]))
        return torch.stack(maps)

    def outcome(self, outputs: Tensor, classes: Tensor) -> Tensor:
        return outputs[:, 0].mean(dim=(1, 2))

    def loss(self, batch: Any) -> Tensor:
        losses = self.network(batch.image, [_objects(labels) for labels in batch.labels])
        return torch.stack(list(losses.values())).sum()

    def configure_optimizers(self) -> Any:
        if self.make_scheduler is None and self.heads_epochs:
            self.make_scheduler = partial(MultiStepLR, milestones=[self.heads_epochs], gamma=0.1)
        return super().configure_optimizers()

    def on_train_epoch_start(self) -> None:
        stage = "heads" if self.current_epoch < self.heads_epochs else "deep"
        is_staged = self.current_epoch < self.heads_epochs + self.deep_epochs
        self._frozen = self.network.backbone_before(_FIRST_TRAINED_LEVEL[stage]) if is_staged else []

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        for weight in self._frozen:  # unlike requires_grad, this may change while DDP runs
            weight.grad = None


def _objects(labels: Tensor) -> dict[str, Tensor]:
    ids = labels[labels > 0].unique()
    masks = labels == ids[:, None, None]
    boxes = masks_to_boxes(masks)
    boxes[:, 2:] += 1  # to the far edge of the last pixel
    return {"boxes": boxes, "labels": torch.ones_like(ids, dtype=torch.int64), "masks": masks.to(torch.uint8)}
