"""A user's corrections, replayed on whatever labels the present settings give.

A correction is anchored: it holds the masks of the objects that it was made on, and the channel. Where
those are not found again, it waits, and changes nothing.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy.ndimage import binary_fill_holes

from zoo.io.annotations.edits import Edit, PlaneMask, Point
from zoo.processing.instances.label_editing import REDRAWN_OVERLAP, Box, LabelEditor

SAME_OBJECT = 0.65
"""The least IoU of a section with its anchor, and the least share of its object inside the anchor. Two
segmenters' outlines of one object agree better, and a merged pair agrees with neither of its halves.
"""
_SHIFT_BITS = 4


def anchor_edit(edit: Edit, labels: np.ndarray, also: int | None = None) -> Edit:
    """The edit with the objects of ``labels`` that it means, and ``also`` that object, as its targets."""
    plane = labels[edit.plane]
    if edit.action in ("delete", "brush"):
        numbers = [object_at(plane, *edit.points[0])]
    elif edit.action == "add":
        numbers = []
    else:
        under = plane.ravel()[_find_pixels(edit)]
        found, shared = np.unique(under[under > 0], return_counts=True)
        numbers = found[np.argsort(-shared)][: None if edit.action in ("erase", "merge") else 1].tolist()
        if edit.action == "redraw" and numbers:
            smaller = min(len(under), int(np.count_nonzero(plane == numbers[0])))
            numbers = numbers if shared.max() >= REDRAWN_OVERLAP * smaller else []
    targets = [trace_object(labels, number) for number in dict.fromkeys([also, *numbers]) if number]
    return replace(edit, targets=targets)


def trace_object(labels: np.ndarray, number: int) -> list[PlaneMask]:
    pixels = (np.flatnonzero(plane == number) for plane in labels)
    return [PlaneMask.of(plane, own) for plane, own in enumerate(pixels) if len(own)]


def object_at(plane: np.ndarray, x: float, y: float) -> int:
    """The label under a point, or 0."""
    return int(plane[int(y), int(x)]) if 0 <= y < plane.shape[0] and 0 <= x < plane.shape[1] else 0


def _fits(edit: Edit, shape: tuple[int, ...], depth: int) -> bool:
    """Whether both labels can be those of one stack."""
    then = edit.depth or depth
    planes_then, planes_now = edit.shape[0] * then, shape[0] * depth  # each may overhang by its last label
    is_as_deep = planes_then - then < planes_now and planes_now - depth < planes_then
    return is_as_deep and tuple(edit.shape[1:]) == shape[1:]


def _find_planes(plane: int, edit: Edit, depth: int, planes: int) -> range:
    """Where a plane of the edit's labels is in the present ones."""
    then = edit.depth or depth
    return range(plane * then // depth, min(planes, -(-(plane + 1) * then // depth)))


def apply_edit(editor: LabelEditor, edit: Edit, depth: int) -> list[int] | None:
    """Returns the objects that it draws or reshapes, or None if it cannot act.

    Each plane of the editor's labels stands for ``depth`` planes of the image.
    """
    labels = editor.labels
    planes = _find_planes(edit.plane, edit, depth, len(labels))
    if not (planes and _fits(edit, labels.shape, depth)):
        return None
    matches = [_match_target(editor, target, edit, depth) for target in edit.targets]
    if edit.action == "delete" and edit.depth is None:
        matches = [[number] if (number := object_at(labels[edit.plane], *edit.points[0])) else []]
    numbers = list(dict.fromkeys(number for found in matches for number in found))
    if edit.action != "redraw" and not all(matches):  # an outline holds without the one that it replaced
        return None
    if edit.action == "delete":
        for number in numbers:
            editor.delete(number)
        return [] if numbers else None
    if edit.action == "merge":
        return [editor.merge(numbers)] if len(numbers) > 1 else None
    if not len(pixels := _find_pixels(edit)):
        return None
    rows, columns = np.divmod(pixels, labels.shape[2])
    box = np.s_[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    mask = np.zeros(labels[0][box].shape, bool)
    mask[rows - rows.min(), columns - columns.min()] = True
    return [
        number for plane in planes for number in _apply_stroke(editor, edit, numbers, plane, box, mask)
    ] or None


def _apply_stroke(
    editor: LabelEditor, edit: Edit, numbers: Sequence[int], plane: int, box: Box, mask: np.ndarray
) -> list[int]:
    """``numbers`` are the edit's targets, and ``mask`` fills ``box``."""
    here, targets = editor.labels[plane][box], [number for number in numbers if editor.area(number, plane)]
    if edit.action in ("add", "redraw"):
        is_unanchored = edit.action == "redraw" and edit.depth is None
        return [editor.draw(plane, box, mask, is_unanchored, next(iter(targets), 0))]
    if edit.action == "brush" and not numbers:
        free = binary_fill_holes(mask) & (here == 0)
        return [editor.draw(plane, box, free)] if 2 * free.sum() > mask.sum() else []
    if edit.action == "erase":
        here[mask & np.isin(here, targets)] = 0
    elif edit.action == "split" and targets:
        return editor.split(targets[0], plane, box, mask)
    elif targets:
        editor.paint(targets[0], plane, box, mask & (here == 0))
    return targets


def _match_target(editor: LabelEditor, target: Sequence[PlaneMask], edit: Edit, depth: int) -> list[int]:
    """The object that was traced. Labels that are not joined along z have it once in each plane."""
    flat = editor.labels.reshape(len(editor.labels), -1)
    anchor: dict[int, np.ndarray] = {}
    for section in target:
        pixels = (pixels := section.pixels())[pixels < flat.shape[1]]
        for plane in _find_planes(section.plane, edit, depth, len(flat)):
            anchor[plane] = np.union1d(anchor[plane], pixels) if plane in anchor else pixels
    under = {plane: flat[plane, pixels] for plane, pixels in anchor.items()}
    alike = []
    for plane, values in under.items():
        numbers, counts = np.unique(values[values > 0], return_counts=True)
        for number, shared in zip(numbers.tolist(), counts, strict=True):
            if shared >= SAME_OBJECT * (len(values) + editor.area(number, plane) - shared):
                alike.append(number)
    return [
        number
        for number in dict.fromkeys(alike)
        if sum(np.count_nonzero(values == number) for values in under.values())
        >= SAME_OBJECT * editor.area(number)
    ]


def _find_pixels(edit: Edit) -> np.ndarray:
    """The numbers of the pixels that the user drew over."""
    height, width = edit.shape[1:]
    if edit.mask:
        return (pixels := edit.mask.pixels())[pixels < height * width]
    if edit.action in ("add", "redraw"):
        from skimage.draw import polygon

        x, y = np.transpose(edit.points) - 0.5
        return np.ravel_multi_index(polygon(y, x, (height, width)), (height, width))
    return _trace_stroke(edit.points, edit.radius_px, height, width)


def _trace_stroke(points: Sequence[Point], radius_px: float, height: int, width: int) -> np.ndarray:
    path = np.array([*points, points[-1]]) - 0.5
    left, top = corner = np.clip(path.min(axis=0) - radius_px - 2, 0, (width - 1, height - 1)).astype(int)
    right, bottom = np.clip(path.max(axis=0) + radius_px + 3, 1, (width, height)).astype(int)
    sheet = np.zeros((bottom - top, right - left), np.uint8)
    corners = ((path - corner) * 2**_SHIFT_BITS).round().astype(np.int32)
    cv2.polylines(sheet, [corners], False, (1,), max(1, round(2 * radius_px) - 1), shift=_SHIFT_BITS)
    rows, columns = np.nonzero(sheet)
    return (rows + top) * width + columns + left
