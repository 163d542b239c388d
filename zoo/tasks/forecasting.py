"""Forecast a growth curve from its early points."""

from typing import Any

import numpy as np
from torch import Tensor, nn

from zoo.tasks.base import Standardise, Task


class Forecasting(Task):
    """Calling it gives sizes. A batch is (inputs, later sizes, weights), with NaN for a size not measured.

    With ``log`` the network learns growth since the last early point, so wells of any size count alike.
    Without it, as published, it learns the size itself, by squared error.
    """

    kind = "forecasting"

    def __init__(self, network: nn.Module, input_shape: list[int], n_outputs: int, log: bool = True) -> None:
        super().__init__(network, input_shape, n_outputs)
        self.learns_growth = log
        self.standardise = Standardise(input_shape)
        self.standardise_target = Standardise([n_outputs])

    def adapt(self, datamodule: Any) -> None:
        inputs, sizes = datamodule.encoded[datamodule.train], datamodule.targets[datamodule.train]
        self.standardise.fit(inputs)
        if self.learns_growth:
            self.standardise_target.fit(np.log(sizes) - inputs[:, 0, -1:])
        else:
            self.standardise_target.spread.fill_(float(np.nanmax(sizes)))

    def forward(self, inputs: Tensor) -> Tensor:
        output = self.standardise_target.undo(self.network(self.standardise(inputs)))
        return (inputs[:, 0, -1:] + output).exp() if self.learns_growth else output.abs()

    def infer(self, inputs: Tensor) -> Tensor:
        return self(inputs)

    def outcome(self, outputs: Tensor, classes: Tensor) -> Tensor:
        return outputs.log().mean(dim=1)

    def loss(self, batch: Any) -> Tensor:
        inputs, sizes, _ = batch
        measured = sizes.isfinite()
        forecast, sizes = self(inputs)[measured], sizes[measured]
        if self.learns_growth:
            return (forecast / sizes).log().abs().mean()
        return ((forecast - sizes) / self.standardise_target.spread[0]).square().mean()
