"""A light U-Net that keeps its convolutions away from full resolution, where they cost most."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional


def _convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class _Stage(nn.Module):
    """Halves the resolution, then refines with a residual pair of convolutions."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.shrink = _convolution(inputs, outputs, stride=2)
        self.refine = nn.Sequential(_convolution(outputs, outputs), _convolution(outputs, outputs))

    def forward(self, x: Tensor) -> Tensor:
        x = self.shrink(x)
        return x + self.refine(x)


class _Merge(nn.Module):
    """Doubles the resolution of coarse features and adds them to the fine ones."""

    def __init__(self, coarse: int, fine: int) -> None:
        super().__init__()
        self.project = nn.Conv2d(coarse, fine, 1)
        self.refine = _convolution(fine, fine)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        x = fine + functional.interpolate(self.project(coarse), scale_factor=2.0)
        return x + self.refine(x)


class UNet(nn.Module):
    """Maps images of any size to `n_outputs` maps of that size.

    `widths` are the channels at 1/2, 1/4, ... of the resolution. Multiples of 16 run fastest.
    """

    supports_int8 = True

    def __init__(
        self, input_shape: Sequence[int], n_outputs: int, widths: Sequence[int] = (32, 48, 64, 128)
    ) -> None:
        super().__init__()
        self.stride = 2 ** len(widths)
        self.stem = _convolution(input_shape[0], widths[0], kernel=4, stride=2)
        self.stages = nn.ModuleList(_Stage(fine, coarse) for fine, coarse in pairwise(widths))
        self.merges = nn.ModuleList(_Merge(coarse, fine) for coarse, fine in pairwise(widths[::-1]))
        self.head = nn.Sequential(nn.Conv2d(widths[0], 4 * n_outputs, 1), nn.PixelShuffle(2))

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[-2:]
        below, right = ((self.stride - side % self.stride) % self.stride for side in (height, width))
        features = [self.stem(functional.pad(x, (0, right, 0, below)))]
        for stage in self.stages:
            features.append(stage(features[-1]))
        x = features.pop()
        for merge in self.merges:
            x = merge(x, features.pop())
        return self.head(x)[..., :height, :width]
