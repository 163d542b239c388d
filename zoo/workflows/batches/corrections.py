"""From what a user does on a preview to an edit that the batch can replay."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from zoo.assays.editing import correct_labels
from zoo.assays.viewing import Field
from zoo.errors import UserError
from zoo.io.annotations.edits import Action, Edit, PlaneMask, Point

__all__ = ["Edit", "apply_edits", "make_edit"]

NO_EFFECT: dict[Action, str] = {
    "delete": "There is no object there.",
    "add": "That outline holds no pixel.",
    "redraw": "That outline holds no pixel.",
    "brush": "Start the stroke inside an object to widen it, or clear of all objects for a new one.",
    "erase": "The eraser touched no object.",
    "split": "Draw the line right across one object.",
    "merge": "Click one object, and then another.",
}


def make_edit(
    field: Field,
    place: tuple[str, int, int],
    action: Action,
    points: Sequence[Sequence[float]],
    radius_px: float = 0,
    mask: np.ndarray | None = None,
    also: int | None = None,
) -> Edit:
    """An edit that is anchored to the objects of ``field``. One that would do nothing is refused.

    Args:
        field: As the user saw it, with the earlier edits.
        place: Its file, its view, and the plane.
        action: What to do.
        points: x and y of the click, the stroke or the outline.
        radius_px: Of a brush or an eraser.
        mask: The outline, if a model drew it.
        also: The ``id`` of one more object to merge, perhaps of another plane.
    """
    from zoo.processing.instances.corrections import anchor_edit

    if mask is not None and not mask.any():
        raise UserError("No object was found there. Drag a box around it.")
    stroke: list[Point] = [(round(x, 2), round(y, 2)) for x, y in points]
    section = None if mask is None else PlaneMask.of(place[2], np.flatnonzero(mask))
    channel, depth = field.shown.outlined, field.depth
    edit = Edit(*place, field.labels.shape, action, stroke, radius_px, section, [], channel, depth)
    edit = anchor_edit(edit, field.labels, also)
    if not correct_labels(field.labels, [edit], channel, depth)[1].applied:
        raise UserError(NO_EFFECT[action])
    return edit


def apply_edits(field: Field, edits: Sequence[Edit]) -> Field:
    """For an assay without ``edits=``, where they only teach a segmenter. What is drawn has no measures."""
    labels, corrected = correct_labels(field.labels, edits, field.shown.outlined, field.depth)
    if not corrected.applied:
        return replace(field, corrected=corrected)
    ids = pl.DataFrame({"id": np.unique(labels[labels > 0])}).cast(field.objects.schema["id"])
    objects = ids.join(field.objects.filter(~pl.col("id").is_in(corrected.drawn)), "id", "left")
    objects = objects.with_columns(pl.col("kept").fill_null(True))
    return replace(field, labels=labels, objects=objects, corrected=corrected)
