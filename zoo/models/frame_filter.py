"""Is there a cell anywhere in this frame?"""

from collections.abc import Sequence
from itertools import pairwise

from pydantic import PositiveInt
from torch import Tensor, nn


class FrameFilter(nn.Module):
    """Scores every place, and takes the best, so a frame may have any size."""

    def __init__(
        self, input_shape: list[int], n_outputs: int, widths: Sequence[PositiveInt] = (16, 16, 32)
    ) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for before, width in pairwise([input_shape[0], *widths]):
            self.layers.extend(
                [nn.Conv2d(before, width, 3, 2, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU()]
            )
        self.head = nn.Linear(widths[-1], n_outputs)

    def forward(self, frames: Tensor) -> Tensor:
        return self.head(self.layers(frames).amax(dim=(2, 3)))
