"""Augmentation of a whole batch of cells' pictures, on the device that trains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor
from torch.nn import functional

from zoo.processing.intensities import CHANNEL_GAIN, Intensity
from zoo.tasks.normalising import measure_background, measure_contrast

Chance = Annotated[float, Field(ge=0, le=1)]


@dataclass
class Jitter:
    """Shows each cell as another day might. conf/augmentation/imaging.yaml describes the settings."""

    rotation_chance: Chance = 0.7
    shift: Chance = 0.05
    blur_chance: Chance = 0.3
    blur_px: NonNegativeFloat = 1.1
    noise_chance: Chance = 0.3
    noise: NonNegativeFloat = 0.25

    def __call__(self, images: Tensor, intensities: Sequence[Intensity]) -> Tensor:
        is_relative = images.new_tensor([way == "relative" for way in intensities]).view(-1, 1, 1)
        backgrounds = measure_background(images)
        signals = self._add_noise(self._blur(self._turn(images - backgrounds)))
        drift = CHANNEL_GAIN * is_relative * (2 * torch.rand_like(backgrounds) - 1)
        # Channels-last is the layout in which convolutions run fastest.
        return (signals * drift.exp() + backgrounds).contiguous(memory_format=torch.channels_last)

    def _turn(self, images: Tensor) -> Tensor:
        """Mirrors and quarter turns move whole pixels, so some pictures stay as sharp as they were."""
        is_free, quarter, angle, mirror, x, y = torch.rand(6, len(images), device=images.device)
        is_free = is_free < self.rotation_chance
        angle = math.tau * torch.where(is_free, angle, (4 * quarter).floor() / 4)
        x, y = (is_free * 2 * self.shift * (2 * draw - 1) for draw in (x, y))
        cos, sin, side = angle.cos(), angle.sin(), torch.where(mirror < 0.5, -1.0, 1.0)
        moves = torch.stack([cos * side, -sin, x, sin * side, cos, y], dim=1).view(-1, 2, 3)
        grid = functional.affine_grid(moves, list(images.shape), align_corners=False)
        return functional.grid_sample(images, grid, "bicubic", "border", align_corners=False)

    def _blur(self, images: Tensor) -> Tensor:
        sigmas = self.blur_px * _draw_strengths(images, self.blur_chance).sqrt() + 1e-3
        rows, columns = (_weigh_neighbours(side, sigmas) for side in images.shape[2:])
        return rows @ images @ columns.mT

    def _add_noise(self, signals: Tensor) -> Tensor:
        """A camera's noise is much the same in all channels, so a faint one gets more for its contrast."""
        own = measure_contrast(signals)
        shared = torch.minimum(own.amax(dim=1, keepdim=True), 3 * own)
        sigmas = self.noise * _draw_strengths(signals, self.noise_chance) * shared
        return signals + sigmas * torch.randn_like(signals)


def _draw_strengths(images: Tensor, chance: float) -> Tensor:
    """For each image, from 0 to 1 by this ``chance``, and else 0."""
    draws, strengths = torch.rand(2, len(images), 1, 1, 1, device=images.device)
    return strengths * (draws < chance)


def _weigh_neighbours(side: int, sigmas: Tensor) -> Tensor:
    """For each sigma, the (side, side) matrix of a Gaussian blur."""
    places = torch.arange(side, device=sigmas.device)
    exponents = -0.5 * ((places - places[:, None]) / sigmas).square()
    # Subnormal weights would slow the product many times over.
    return exponents.clamp(min=-30).softmax(dim=-1)
