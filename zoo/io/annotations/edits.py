"""``edits=FILE``: the corrections that a user made to outlines in the app, as JSON."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, FiniteFloat, NonNegativeInt, PositiveInt, TypeAdapter, ValidationError

from zoo.errors import UserError
from zoo.io.documents import read_user_json
from zoo.io.files import PathLike, require_path, write_json

Action = Literal["delete", "add", "redraw", "brush", "erase", "split", "merge"]
Point = tuple[FiniteFloat, FiniteFloat]
FARTHEST_PX = 10_000_000
"""A stroke may leave the image, but OpenCV's coordinates must not overflow."""
_REMEDY = "Give the file that the app names under Command."


@dataclass(frozen=True)
class PlaneMask:
    """An object's mask in one plane, run-length encoded."""

    plane: NonNegativeInt
    runs: Annotated[str, Field(pattern=r"^\d{1,12} \d{1,7}( \d{1,12} \d{1,7})*$")]
    """Each run's first pixel and length, with the pixels numbered along the rows."""

    @classmethod
    def of(cls, plane: int, pixels: np.ndarray) -> "PlaneMask":
        """``pixels`` are their numbers, in rising order."""
        firsts = np.flatnonzero(np.diff(pixels, prepend=-2) > 1)
        runs = np.column_stack([pixels[firsts], np.diff(firsts, append=len(pixels))])
        return cls(plane, " ".join(map(str, runs.ravel().tolist())))

    def fits(self, size: int) -> bool:
        """Whether its runs follow one another within a plane of so many pixels."""
        firsts, lengths = self._parse_runs()
        return bool((firsts + lengths <= [*firsts[1:], size]).all())

    def _parse_runs(self) -> np.ndarray:
        return np.array(self.runs.split(), np.int64).reshape(-1, 2).T

    def pixels(self) -> np.ndarray:
        firsts, lengths = self._parse_runs()
        return np.repeat(firsts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())


@dataclass(frozen=True)
class Edit:
    """One correction. One without a ``depth`` has no anchor, and goes by its ``points`` alone."""

    file: str
    view: NonNegativeInt
    plane: NonNegativeInt
    shape: tuple[int, int, int]
    """Of the labels that it was made on."""
    action: Action
    points: Annotated[list[Point], Field(min_length=1)]
    """x and y from the image's corner: a click, a stroke or an outline."""
    radius_px: Annotated[float, Field(ge=0, le=1000)] = 0
    """Of a brush or an eraser."""
    mask: PlaneMask | None = None
    """What a model outlined, given the points."""
    targets: list[list[PlaneMask]] = field(default_factory=list)
    """The objects that it acts on, as they were. It acts on no others."""
    channel: int | None = None
    """The one that was outlined, from 0."""
    depth: PositiveInt | None = None
    """How many of the image's planes each plane of labels stood for."""

    @property
    def is_within_image(self) -> bool:
        sections = [*chain.from_iterable(self.targets), *filter(None, [self.mask])]
        is_near = max(map(abs, chain.from_iterable(self.points))) < FARTHEST_PX
        return is_near and all(section.fits(self.shape[1] * self.shape[2]) for section in sections)


def write_edits(path: Path, edits: Sequence[Edit]) -> None:
    write_json(path, [asdict(edit) for edit in edits])


def read_edits(path: PathLike) -> list[Edit]:
    try:
        edits = TypeAdapter(list[Edit]).validate_python(read_user_json(require_path(path)))
    except ValidationError:
        raise UserError(f"{path} is no list of corrections.", setting="edits", remedy=_REMEDY) from None
    for number, edit in enumerate(edits, start=1):
        if not edit.is_within_image:
            message = f"{path} is damaged: its correction {number} lies outside its image."
            raise UserError(message, setting="edits", remedy=_REMEDY)
    return edits
