"""Tell a few large objects from their background, pixel by pixel."""

from typing import Any

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from zoo.tasks.segmentation import Segmentation

_SMOOTHING_PX = 20


class Silhouettes(Segmentation):
    """Calling it gives the foreground's logits. A batch's first field is the share of a pixel covered."""

    def loss(self, batch: Any) -> Tensor:
        views, covered = batch.image, batch.fields[:, :1]
        logits = self(views).float()
        found, pixels = logits.sigmoid(), (1, 2, 3)
        # Dice makes a small spheroid count as much as a large one.
        overlap = 2 * (found * covered).sum(pixels) + _SMOOTHING_PX
        dice = overlap / ((found + covered).sum(pixels) + _SMOOTHING_PX)
        return 2 * binary_cross_entropy_with_logits(logits, covered) + (1 - dice).mean()
