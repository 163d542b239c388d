"""Per-image normalisation. Inside the network, it travels with every export."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from zoo.processing.intensities import Intensity


class NormaliseImages(nn.Module):
    """Takes off each channel's background, and gives the relative channels their usual contrast.

    These share one factor, so that their ratios stay: a stain's colour, or a marker against a counterstain.
    """

    weights: Tensor
    is_relative: Tensor
    has_background: Tensor

    def __init__(self, intensities: Sequence[Intensity]) -> None:
        super().__init__()
        masks = {
            "is_relative": [way == "relative" for way in intensities],
            "has_background": [way != "absolute" for way in intensities],
        }
        for name, mask in masks.items():
            self.register_buffer(name, torch.tensor(mask).float().view(-1, 1, 1), persistent=False)
        self.register_buffer("weights", self.is_relative.clone())

    def fit(self, images: Tensor) -> None:
        """The channels whose contrast varies least from cell to cell say most about the gain."""
        contrasts = measure_contrast(images - measure_background(images))
        usual = contrasts.mean(dim=0)
        is_gauge = self.is_relative * (usual > 1e-12)
        steadiness = is_gauge / ((contrasts / usual).var(dim=0, correction=0) + 1e-4)
        self.weights.copy_(steadiness / steadiness.sum().clamp(min=1e-12) / usual)

    def forward(self, images: Tensor) -> Tensor:
        signals = images - measure_background(images) * self.has_background
        gain = (measure_contrast(signals) * self.weights).sum(dim=1, keepdim=True)
        return signals / (gain.clamp(min=1e-6) * self.is_relative + (1 - self.is_relative))


def measure_background(images: Tensor) -> Tensor:
    """The median of each plane's border, in a shape that broadcasts against the planes."""
    edges = torch.cat([images[:, :, 0], images[:, :, -1], images[:, :, :, 0], images[:, :, :, -1]], dim=2)
    # A traced graph can index by neither a median nor half of a free size.
    counts = torch.ones_like(edges).cumsum(dim=2)
    is_middle = (counts - counts.mean(dim=2, keepdim=True)).abs() < 1
    return (edges.sort(dim=2).values * is_middle).sum(dim=2)[:, :, None, None] / 2


def measure_contrast(signals: Tensor) -> Tensor:
    """The root mean square of each plane. It is never quite zero, where it would have no gradient."""
    return (signals.square().mean(dim=(2, 3), keepdim=True) + 1e-30).sqrt()
