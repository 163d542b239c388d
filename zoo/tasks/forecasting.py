"""Forecast a growth curve from its early points."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zoo.processing.growth.outliers import despike_later
from zoo.processing.growth.regression import HOURS_UNIT, GrowthRegression, shape_basis
from zoo.tasks.base import Standardise, Task, TrainingData

SIZES, HOURS, FIRST_LINE = 0, 2, 3  # the input's channels
PROOF_IN_STANDARD_ERRORS = 2.5
FEWEST_WELLS_FOR_PROOF = 5


class RegressionLayer(nn.Module):
    """``GrowthRegression`` for each cell line, as part of the graph. It gives log sizes."""

    basis: Tensor
    centres: Tensor
    knots: Tensor

    def __init__(self, input_shape: list[int], n_outputs: int, knots: int) -> None:
        super().__init__()
        channels, points = input_shape
        self.lines = max(1, channels - FIRST_LINE)
        self.register_buffer("basis", torch.tensor(shape_basis(points), dtype=torch.float32))
        self.register_buffer("centres", torch.zeros(self.lines, 1))
        self.register_buffer("knots", torch.zeros(self.lines, max(knots, 1)), persistent=knots > 0)
        terms = points + 4 + self.knots.shape[1]
        self.linear = nn.Linear(terms, self.lines * n_outputs, bias=False).requires_grad_(False)
        nn.init.zeros_(self.linear.weight)

    def fit(self, inputs: np.ndarray, later: np.ndarray) -> None:
        for line, wells in enumerate(self._shares(torch.from_numpy(inputs)).numpy().T > 0):
            if wells.any():
                own = inputs[wells].astype(float)
                sizes = np.log(despike_later(np.exp(own[:, SIZES]), later[wells]))
                fitted = GrowthRegression.fit(own[:, SIZES], own[:, HOURS, 0], sizes, self.knots.shape[1])
                # Past the end of a line's training curves, its last forecast stays.
                last = np.maximum.accumulate(np.isfinite(fitted.coefficients[0]) * np.arange(later.shape[1]))
                weights = torch.from_numpy(np.nan_to_num(fitted.coefficients.T[last]))
                self.linear.weight.unflatten(0, (self.lines, -1))[line] = weights
                self.centres[line], self.knots[line] = fitted.centre, torch.from_numpy(fitted.knots)

    def forward(self, inputs: Tensor) -> Tensor:
        shares = self._shares(inputs)
        centre = shares @ self.centres
        shape = (inputs[:, SIZES] - centre) @ self.basis
        level, start = shape[:, :1], inputs[:, HOURS, :1] / HOURS_UNIT
        terms = [torch.ones_like(level), shape, start, level * level]
        if self.knots.shape[1] > 1:
            beyond = (level - shares @ self.knots).relu()
            terms.append(beyond[:, :-1] - beyond[:, 1:])
        growth = self.linear(torch.cat(terms, dim=1))
        by_line = growth.reshape(-1, self.lines, self.linear.out_features // self.lines)
        return centre + level + (shares[..., None] * by_line).sum(dim=1)

    def _shares(self, inputs: Tensor) -> Tensor:
        return inputs[:, FIRST_LINE:, 0] if self.lines > 1 else torch.ones_like(inputs[:, SIZES, :1])


class Forecasting(Task):
    """Calling it gives sizes. A batch is (inputs, later sizes, weights), with NaN for a size not measured.

    With ``log`` the network learns growth since the last early point, so wells of any size count alike.
    Without it, as published, it learns the size itself, by squared error. With ``regression`` it learns
    a regression's residual, which is used only if it lowers the validation error.
    """

    kind = "forecasting"
    say: Tensor
    """The residual's weight, 0 or 1. Checkpoints store it by this name."""

    def __init__(
        self,
        network: nn.Module,
        input_shape: list[int],
        n_outputs: int,
        log: bool = True,
        regression: bool = False,
        knots: int = 0,
    ) -> None:
        super().__init__(network, input_shape, n_outputs)
        self.learns_growth = log
        self.standardise = Standardise(input_shape)
        self.standardise_target = Standardise([n_outputs])
        self.regression = RegressionLayer(input_shape, n_outputs, knots) if regression and log else None
        if self.regression:
            self.register_buffer("say", torch.ones(()))

    def adapt(self, data: TrainingData) -> None:
        wells = data.split.seen if self.regression else data.split.train
        inputs, sizes = data.encoded[wells], data.targets[wells]
        self.standardise.fit(inputs)
        if self.regression:
            self.regression.fit(inputs, sizes)
        if self.learns_growth:
            self.standardise_target.fit(np.log(sizes) - self._start(torch.from_numpy(inputs)).numpy())
        else:
            self.standardise_target.spread.fill_(float(np.nanmax(sizes)))

    def inherit(self, weights: dict[str, Tensor]) -> None:
        """Other lines or another horizon leave some weights without a place, and need scales of their own."""
        own = self.weights()
        fitting = {
            name: value for name, value in weights.items() if name in own and value.shape == own[name].shape
        }
        if self.regression or len(fitting) < len(own):
            fitting = {name: value for name, value in fitting.items() if name.startswith("network.")}
        self.load_weights(own | fitting)

    def on_fit_start(self) -> None:
        if self.regression and self.tuning:  # without a say, the network would learn nothing
            self.say.fill_(1)

    def on_train_end(self) -> None:
        if self.regression is None or self.tuning:
            return
        data: TrainingData = self.trainer.datamodule  # type: ignore[attr-defined]
        wells = data.split.validation
        self.say.fill_(0)
        if len(wells) < FEWEST_WELLS_FOR_PROOF:
            return
        errors = []
        for say in (0, 1):
            self.say.fill_(say)
            ratios = self.run(data.encoded[wells]) / data.targets[wells]
            errors.append(np.nanmean(np.abs(np.log(ratios)), axis=1))
        gains = errors[0] - errors[1]
        standard_error = gains.std(ddof=1) / len(gains) ** 0.5
        is_proven = gains.mean() > PROOF_IN_STANDARD_ERRORS * standard_error
        self.say.fill_(float(is_proven))

    def forward(self, inputs: Tensor) -> Tensor:
        output = self.standardise_target.undo(self.network(self.standardise(inputs)))
        if not self.learns_growth:
            return output.abs()
        return (self._start(inputs) + (self.say * output if self.regression else output)).exp()

    def _start(self, inputs: Tensor) -> Tensor:
        return self.regression(inputs) if self.regression else inputs[:, SIZES, -1:]

    def outcome(self, outputs: Tensor, classes: Tensor) -> Tensor:
        return outputs.log().mean(dim=1)

    def loss(self, batch: Any) -> Tensor:
        inputs, sizes, _ = batch
        measured = sizes.isfinite()
        forecast, sizes = self(inputs)[measured], sizes[measured]
        if self.learns_growth:
            return (forecast / sizes).log().abs().mean()
        return ((forecast - sizes) / self.standardise_target.spread[0]).square().mean()
