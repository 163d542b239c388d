"""Convolutions read each frame's mask and fitted ellipse, and a GRU reads their sequence."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from zoo.models.recurrent import Recurrent

EDGE_PX = 0.35


class Drawing(nn.Module):
    """From (N, rays) radii to (N, 2, Y, X) pictures. As a layer, it lets a gradient reach the outline."""

    nearest_rays: Tensor
    distances: Tensor
    twice_the_angle: Tensor

    def __init__(self, rays: int, size_px: int, field_um: float) -> None:
        super().__init__()
        self.size_px, self.pixel_um = size_px, field_um / size_px
        side = (torch.arange(size_px) - (size_px - 1) / 2) * self.pixel_um
        y, x = (axis.flatten() for axis in torch.meshgrid(side, side, indexing="ij"))
        apart = torch.atan2(y, x) * rays / math.tau - torch.arange(rays)[:, None]
        angles = 2 * math.tau * torch.arange(rays) / rays
        constants = {
            "nearest_rays": (1 - ((apart + rays / 2) % rays - rays / 2).abs()).clamp(min=0),
            "distances": torch.hypot(y, x),
            "twice_the_angle": torch.stack([torch.ones(rays), 2**0.5 * angles.cos(), 2**0.5 * angles.sin()])
            / rays**0.5,
        }
        for name, value in constants.items():
            self.register_buffer(name, value, persistent=False)

    def forward(self, radii: Tensor) -> Tensor:
        radii = radii.clamp(min=0.01)  # padding draws nothing
        # For an ellipse, 1 / r^2 is a constant plus a wave of twice the angle.
        fitted = radii.pow(-2) @ self.twice_the_angle.T @ self.twice_the_angle
        outlines = torch.stack([radii, fitted.clamp(min=1e-4).rsqrt()], dim=1)
        inside = (outlines @ self.nearest_rays - self.distances) / (EDGE_PX * self.pixel_um)
        return inside.clamp(-12, 12).sigmoid().unflatten(2, (self.size_px, self.size_px))


class CnnGru(nn.Module):
    """Takes (cells, rays, frames) radii in um."""

    def __init__(
        self,
        input_shape: list[int],
        n_outputs: int,
        size_px: PositiveInt = 24,
        field_um: PositiveFloat = 25.0,
        widths: Sequence[PositiveInt] = (8, 16, 16),
        hidden_size: PositiveInt = 40,
        dropout: float = 0.4,
        readout: Literal["mean", "last"] = "mean",
    ) -> None:
        super().__init__()
        self.draw = Drawing(input_shape[0], size_px, field_um)
        self.look = nn.Sequential()
        for before, width in pairwise([2, *widths]):
            self.look.extend(
                [nn.Conv2d(before, width, 3, padding=1, bias=False), nn.MaxPool2d(2, ceil_mode=True)]
            )
            self.look.extend([nn.BatchNorm2d(width), nn.ReLU()])
        self.features = widths[-1] * math.ceil(size_px / 2 ** len(widths)) ** 2
        self.look.extend([nn.Flatten(), nn.BatchNorm1d(self.features), nn.Dropout(dropout)])
        self.look.to(memory_format=torch.channels_last)
        self.read = Recurrent([self.features], n_outputs, hidden_size=hidden_size, readout=readout)

    def forward(self, outlines: Tensor) -> Tensor:
        seen = self.look(self.draw(outlines.transpose(1, 2).flatten(0, 1)))
        return self.read(seen.reshape(-1, outlines.shape[2], self.features).transpose(1, 2))
