"""Editing the objects in a stack of labels, so that the count changes by what was done."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.ndimage import distance_transform_edt, find_objects, label

Box = tuple[slice, ...]

GRAZED_SHARE = 0.1
"""A section that loses less than this to an outline loses nothing more."""
SLIVER_WIDTH = 0.4
"""What is left of a section is a sliver where it has under this share of the section's width."""
REDRAWN_OVERLAP, CONTINUED_OVERLAP = 0.2, 0.6
"""Of the smaller of an outline and a section."""
COMPARABLE_AREA = 0.25
"""Of an outline. A smaller section is the tip of some other object."""
SMALLEST_PART = 0.03
"""Of a section. A smaller piece that a line cuts off is no object of its own."""


class LabelEditor:
    """Changes (Z, Y, X) ``labels`` in place. New objects are numbered from ``first_free``.

    An object's part in one plane is a section.
    """

    def __init__(self, labels: np.ndarray, first_free: int) -> None:
        self.labels, self._first_new, self._next = labels, first_free, first_free
        self._deleted = np.zeros(labels.shape, bool)

    @cached_property
    def _boxes(self) -> dict[int, Box]:
        """Each object stays within its box, so that an edit costs no more in a large image."""
        boxes = {number: box[1:] for number, box in enumerate(find_objects(self.labels), 1) if box}
        return defaultdict(lambda: np.s_[0:0, 0:0], boxes)

    def area(self, number: int, plane: int | slice = slice(None)) -> int:
        """An object's pixels in one ``plane``, or in all."""
        return int(np.count_nonzero(self._around(number)[plane] == number))

    def delete(self, number: int) -> None:
        """Erase the object ``number`` from every plane. 0 is no object."""
        if number:
            self._deleted[:, *self._boxes[number]] |= (inside := self._around(number) == number)
            self._around(number)[inside] = 0

    def paint(self, number: int, plane: int, box: Box, mask: np.ndarray) -> None:
        """Give an object the pixels of ``mask``, which fills ``box`` of a ``plane``."""
        self.labels[plane][box][mask], self._next = number, max(self._next, number + 1)
        self._widen(number, box)

    def merge(self, numbers: Sequence[int]) -> int:
        """Make the objects one, in every plane, and return its number."""
        first, *others = numbers
        for other in others:
            self._around(other)[self._around(other) == other] = first
            self._widen(first, self._boxes[other])
        return first

    def split(self, number: int, plane: int, box: Box, cut: np.ndarray) -> list[int]:
        """Part an object along the line ``cut``, which fills ``box`` of a ``plane``. Returns the parts.

        In every plane, each pixel goes to the nearest part. A line that does not cross it gives none.
        """
        self._widen(number, box)
        around, window = self._around(number), self._boxes[number]
        section = around[plane] == number
        own = tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, window, strict=True))
        rest = section.copy()
        rest[own] &= ~cut
        pieces = label(rest)[0]
        areas = np.bincount(pieces.ravel())[1:]
        parts = np.flatnonzero(areas >= SMALLEST_PART * section.sum()) + 1
        if len(parts) < 2 or label(section)[1] == len(areas):
            return []
        nearest = pieces[*distance_transform_edt(~np.isin(pieces, parts), return_indices=True)[1]]
        numbers = [number, *range(self._next, self._next + len(parts) - 1)]
        for part, new in zip(parts[1:], numbers[1:], strict=True):
            around[(around == number) & (nearest == part)] = new
            self._boxes[new], self._next = window, new + 1
        return numbers

    def draw(self, plane: int, box: Box, mask: np.ndarray, redraws: bool = False, redrawn: int = 0) -> int:
        """Paint ``mask``, which fills ``box`` of a ``plane``, and return the number of its object.

        It takes the place of the sections of which it leaves only slivers; and of that of the object
        ``redrawn``, or if it ``redraws``, of the one that it overlaps most. Otherwise it continues an object
        of the next plane, or starts one.
        """
        window, inside = _add_margin(box, mask, self.labels.shape[1:])
        here = self.labels[plane][window]
        vacated = np.count_nonzero(self._deleted[plane][window][inside] & (here[inside] == 0))
        if redraws:
            redrawn = _find_best_match(here, inside, REDRAWN_OVERLAP, at_least=int(vacated))
        if redrawn:
            self._around(redrawn)[plane][self._around(redrawn)[plane] == redrawn] = 0
        replaced = self._cut_out(plane, window, inside)
        is_replacement = 2 * vacated > inside.sum()
        joined = [redrawn, *replaced] if redrawn else replaced
        number = self.merge(
            joined or self._find_continuations(plane, window, inside, is_replacement) or [self._next]
        )
        self.paint(number, plane, box, mask)
        return number

    def _around(self, number: int) -> np.ndarray:
        return self.labels[:, *self._boxes[number]]

    def _widen(self, number: int, box: Box) -> None:
        sides = zip(self._boxes.get(number, box), box, strict=True)
        self._boxes[number] = tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in sides)

    def _cut_out(self, plane: int, window: Box, inside: np.ndarray) -> list[int]:
        """Clear an outline's place, with the slivers around it. Returns the objects that it stands for."""
        here, replaced = self.labels[plane][window], []
        numbers, shared = np.unique(here[inside & (here > 0)], return_counts=True)
        for number in numbers[np.argsort(-shared)]:
            area = np.count_nonzero(section := here == number)
            if np.count_nonzero(section & inside) < GRAZED_SHARE * area:
                continue
            here[section & ~_remove_slivers(section, inside)] = 0
            if number not in here and (
                area >= COMPARABLE_AREA * inside.sum() or 2 * area >= self._largest_section(number)
            ):
                replaced.append(int(number))
        return replaced

    def _largest_section(self, number: int) -> int:
        return max(self.area(number, plane) for plane in range(len(self.labels)))

    def _find_continuations(
        self, plane: int, window: Box, inside: np.ndarray, is_replacement: bool
    ) -> list[int]:
        """The objects above and below that an outline lines up with, and that have no section here.

        What replaces a deleted object is no part of that object's neighbours, and need line up only roughly.
        """
        here, new, old = self.labels[plane][window], [], []
        for beside in (*self.labels[max(0, plane - 1) : plane], *self.labels[plane + 1 : plane + 2]):
            sections = beside[window]
            if is_replacement:
                sections = np.where(sections >= self._first_new, sections, 0)
            number = _find_best_match(
                sections, inside, REDRAWN_OVERLAP if is_replacement else CONTINUED_OVERLAP
            )
            if not number or number in here:
                continue
            if number >= self._first_new:
                new.append(number)
            elif np.count_nonzero(sections == number) >= COMPARABLE_AREA * inside.sum():
                old.append(number)
        return new or old[:1]


def _add_margin(box: Box, mask: np.ndarray, shape: tuple[int, ...]) -> tuple[Box, np.ndarray]:
    """A window that also holds the neighbours, and the mask in it. A whole plane would be slow."""
    margin = 3 * max(mask.shape)
    before = [min(margin, part.start) for part in box]
    after = [min(margin, size - part.stop) for part, size in zip(box, shape, strict=True)]
    window = tuple(
        slice(part.start - a, part.stop + b) for part, a, b in zip(box, before, after, strict=True)
    )
    return window, np.pad(mask, list(zip(before, after, strict=True)))


def _find_best_match(plane: np.ndarray, inside: np.ndarray, overlap: float, at_least: int = 0) -> int:
    """The label that shares most with an outline, if that is ``overlap`` and ``at_least`` pixels; or 0."""
    numbers, shared = np.unique(plane[inside & (plane > 0)], return_counts=True)
    if not len(numbers):
        return 0
    number = int(numbers[shared.argmax()])
    smaller = min(np.count_nonzero(plane == number), np.count_nonzero(inside))
    return number if shared.max() >= max(overlap * smaller, at_least) else 0


def _remove_slivers(section: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """What an outline leaves of a section, after a morphological opening near that outline."""
    rest = section & ~inside
    radius = _depth(section).max()
    reach = max(SLIVER_WIDTH * radius, 1)
    if not (core := _depth(rest) > reach).any():
        return core
    return rest & ((distance_transform_edt(~core) <= reach + 1) | (distance_transform_edt(~inside) > radius))


def _depth(mask: np.ndarray) -> np.ndarray:
    return distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
