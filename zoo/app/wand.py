"""SAM's outline of the object under a click or in a box. Embedding is slow, so it has its own thread."""

import asyncio
import math
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.errors import Failure
from zoo.pretrained.foundation import SAM
from zoo.pretrained.loading import load_foundation_model
from zoo.processing.borders import Window
from zoo.workflows.batches.batch import attempt

if TYPE_CHECKING:
    from zoo.pretrained.prompt_segmenter import PromptSegmenter

WHOLE_IMAGE_PX = 1536
"""SAM shrinks what it is given to 1024 px. Of a larger image than this, it gets the part in view."""
_thread = ThreadPoolExecutor(1)


class Wand:
    def __init__(self) -> None:
        self._preparing: Future[Any] = Future()

    async def prepare(self, plane: np.ndarray, window: Window) -> Failure | bool:
        """Embed ahead of the first prompt. False if another image was asked for meanwhile."""
        self._preparing.cancel()
        self._preparing = mine = _thread.submit(attempt, lambda part: _load().embed(part), plane[window])
        await asyncio.wait([asyncio.wrap_future(mine)])
        if mine is not self._preparing:
            return False
        return outcome if isinstance(outcome := mine.result(), Failure) else True

    async def outline(
        self, plane: np.ndarray, window: Window, points: Sequence[Sequence[float]]
    ) -> np.ndarray | Failure:
        """A mask of the plane's shape. ``points`` are one click, or a box's corners."""

        def predict(points: np.ndarray) -> np.ndarray:
            prompt = {"points": points} if len(points) == 1 else {"boxes": [*points.min(0), *points.max(0)]}
            mask = np.zeros(plane.shape, bool)
            found = _load().predict(plane[window], **prompt) > 0
            sides = found[0], found[-1], found[:, 0], found[:, -1]
            is_background = len(points) == 1 and sum(side.any() for side in sides) > 2
            mask[window] = found & (not is_background)
            return mask

        corner = window[1].start, window[0].start
        return await asyncio.wrap_future(_thread.submit(attempt, predict, np.subtract(points, corner)))


def choose_window(shape: tuple[int, ...], box: Sequence[float] | None) -> Window:
    """The part of a plane to embed, for a ``box`` in view. It is on a grid, so that a small move keeps it."""
    if box is None or max(shape) <= WHOLE_IMAGE_PX:
        return np.s_[0 : shape[0], 0 : shape[1]]
    left, top, width, height = box
    side = 2 ** max(10, math.ceil(math.log2(2 * max(width, height))))
    rows, columns = (
        slice(start := max(0, min(round(4 * middle / side - 2) * side // 4, whole - side)), start + side)
        for middle, whole in zip((top + height / 2, left + width / 2), shape, strict=True)
    )
    return rows, columns


@cache
def _load() -> "PromptSegmenter":
    return load_foundation_model(SAM.name, "auto")
