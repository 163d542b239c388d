"""Estimate a number for each sample."""

from typing import Any

from torch import Tensor, nn
from torch.nn.functional import huber_loss

from zoo.tasks.base import Standardise, TrainingData
from zoo.tasks.classification import Classification

OUTLIER_SD = 2.0
"""A larger error counts linearly, so that one mistyped label does not rule the fit."""


class Regression(Classification):
    """Calling it gives (samples, 1), in the label's unit. A batch is (inputs, labels, weights)."""

    kind = "regression"

    def __init__(
        self,
        network: nn.Module,
        input_shape: list[int],
        n_outputs: int,
        average_views: bool = False,
        standardise: bool = True,
    ) -> None:
        super().__init__(
            network, input_shape, n_outputs, average_views=average_views, standardise=standardise
        )
        self.label_scale = Standardise([1])

    def adapt(self, data: TrainingData) -> None:
        super().adapt(data)
        self.label_scale.fit(data.targets[data.split.train, None])

    def forward(self, inputs: Tensor) -> Tensor:
        return self.label_scale.undo(super().forward(inputs))

    def activate(self, logits: Tensor) -> Tensor:
        return logits

    def loss(self, batch: Any) -> Tensor:
        inputs, labels, weights = batch
        estimates, wanted = super().forward(inputs), self.label_scale(labels.reshape(-1, 1))
        return (huber_loss(estimates, wanted, reduction="none", delta=OUTLIER_SD)[:, 0] * weights).mean()
