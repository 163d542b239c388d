"""A segmenter's batch. Datamodules make it, so torch is imported only for the tensors."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor


class Crops(NamedTuple):
    """Encoded images with their labels, the maps to predict, and each pixel's weight in the loss."""

    image: "Tensor"
    labels: "Tensor"
    fields: "Tensor"
    weights: "Tensor"


def stack_tensors(samples: Iterable[Sequence[np.ndarray]]) -> list["Tensor"]:
    """A tensor for each of the samples' parts."""
    import torch

    return [torch.from_numpy(np.stack(part)) for part in zip(*samples, strict=True)]
