"""A user's changes to outlines. They are kept as strokes, so they outlast a change of the settings."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from zoo.assays.viewing import Field


@dataclass(frozen=True)
class Edit:
    file: str
    view: int
    plane: int
    shape: tuple[int, int, int]
    """Of the labels that it was made on."""
    action: Literal["delete", "add", "redraw"]
    points: list[tuple[float, float]]
    """x and y from the image's corner: a point in the object to delete, or an outline."""


def apply_edits(field: Field, edits: Iterable[Edit]) -> Field:
    """What the user drew is kept, whatever the limits say of it, and has no measures yet."""
    if not (edits := [edit for edit in edits if edit.shape == field.labels.shape]):
        return field
    from scipy.ndimage import find_objects

    from zoo.processing.instances.label_editing import LabelEditor

    labels, drawn = field.labels.astype(np.int32), set()
    editor = LabelEditor(labels, int(max(labels.max(), field.objects["id"].to_numpy().max(initial=0))) + 1)
    for edit in edits:
        if edit.action == "delete":
            editor.delete(object_at(labels[edit.plane], *edit.points[0]))
            continue
        inside = _rasterize(edit.points, labels.shape[1:])
        for box in find_objects(inside.astype(np.uint8)):  # none, if the stroke holds no pixel
            drawn.add(editor.draw(edit.plane, box, inside[box], redraws=edit.action == "redraw"))
    ids = pl.DataFrame({"id": np.unique(labels[labels > 0])}).cast(field.objects.schema["id"])
    objects = ids.join(field.objects.filter(~pl.col("id").is_in(list(drawn))), "id", "left")
    objects = objects.with_columns(pl.col("kept").fill_null(True), drawn=pl.col("id").is_in(list(drawn)))
    return replace(field, labels=labels, objects=objects)


def object_at(plane: np.ndarray, x: float, y: float) -> int:
    """The label under a point, or 0."""
    return int(plane[int(y), int(x)]) if 0 <= y < plane.shape[0] and 0 <= x < plane.shape[1] else 0


def _rasterize(points: list[tuple[float, float]], shape: tuple[int, ...]) -> np.ndarray:
    from skimage.draw import polygon2mask

    return polygon2mask(shape, np.array(points)[:, ::-1] - 0.5)
