"""The spheroid paper's one-dimensional network: early sizes in, the later curve out."""

import math

from pydantic import PositiveInt
from torch import Tensor, nn


class GrowthCnn(nn.Module):
    """With ``linear_path``, the convolutions only add what a linear forecast misses."""

    def __init__(
        self, input_shape: list[int], n_outputs: int, width: PositiveInt = 16, linear_path: bool = True
    ) -> None:
        super().__init__()
        channels, points = input_shape
        self.convolutions = nn.Sequential(
            *_block(channels, width),
            *_block(width, 2 * width),
            nn.Flatten(),
            nn.Linear(2 * width * math.ceil(points / 4), n_outputs),
        )
        self.linear = nn.Linear(channels * points, n_outputs) if linear_path else None

    def forward(self, early: Tensor) -> Tensor:
        curve = self.convolutions(early)
        return curve if self.linear is None else curve + self.linear(early.flatten(1))


def _block(before: int, width: int) -> list[nn.Module]:
    return [nn.Conv1d(before, width, 3, padding=1), nn.ReLU(), nn.MaxPool1d(2, ceil_mode=True)]
