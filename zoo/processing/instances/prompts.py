"""The points and boxes by which a user shows objects to a promptable segmenter. x comes first."""

import math
from typing import Any, NamedTuple

import numpy as np

from zoo.errors import UserError
from zoo.processing.borders import Window

_FORMS = {"points": "(x, y)", "boxes": "(left, top, right, bottom)"}


class Prompt(NamedTuple):
    """What is given of one object: a point, or a box with any points."""

    points: np.ndarray
    box: np.ndarray | None = None

    @property
    def window(self) -> Window:
        """The pixels that it covers."""
        if self.box is None:
            x, y = self.points[0].astype(int)
            return np.s_[y : y + 1, x : x + 1]
        left, top, right, bottom = self.box
        return np.s_[int(top) : math.ceil(bottom), int(left) : math.ceil(right)]


def gather_prompts(points: Any, boxes: Any, shape: tuple[int, ...]) -> list[Prompt]:
    """One for each box, with the points that it is the smallest to hold; then one for each other point."""
    if points is None and boxes is None:
        raise UserError(
            "There is no prompt, and this model outlines only what it is shown.",
            remedy=f"Give points=[{_FORMS['points']}] or boxes=[{_FORMS['boxes']}].",
        )
    points, boxes = _read_rows(points, "points", 2), _read_rows(boxes, "boxes", 4)
    size = np.array(shape[::-1])
    _check_inside(points, ((points >= 0) & (points < size)).all(axis=1), "points", size)
    starts, stops = boxes[:, :2], boxes[:, 2:]
    # A box that is dragged over the edge still means the part inside.
    _check_inside(boxes, ((starts < stops) & (starts < size) & (stops > 0)).all(axis=1), "boxes", size)
    owners = np.full(len(points), -1)
    for at in np.argsort(-(stops - starts).prod(axis=1)):
        owners[((starts[at] <= points) & (points <= stops[at])).all(axis=1)] = at
    boxed = [Prompt(points[owners == at], box.clip(0, np.tile(size, 2))) for at, box in enumerate(boxes)]
    return boxed + [Prompt(point[None]) for point in points[owners < 0]]


def _read_rows(values: Any, name: str, width: int) -> np.ndarray:
    try:
        rows = np.atleast_2d(np.asarray([] if values is None else values, float))
        return rows.reshape(len(rows) if rows.size else 0, width)
    except (ValueError, TypeError):
        raise UserError(f"{name}= must be a list of {_FORMS[name]}, in pixels.") from None


def _check_inside(rows: np.ndarray, is_inside: np.ndarray, name: str, size: np.ndarray) -> None:
    if not is_inside.all():
        raise UserError(
            f"{name}= has ({', '.join(f'{value:g}' for value in rows[~is_inside][0])}), which is empty or "
            f"outside the image. That is {size[0]} px wide and {size[1]} px high.",
            remedy=f"Give {_FORMS[name]}, in pixels from the top left corner.",
        )
