"""What an assay shows of one input, so that the app knows no assay.

zoo/assays/NAME/viewer.py     VIEWER = Viewer(...)
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Generic

import numpy as np
import polars as pl

from zoo.assays.base import S, Tables
from zoo.io.files import InputFile

Row = Mapping[str, Any]


@dataclass(frozen=True)
class View:
    caption: str
    table: str
    """The table that the objects go to, whose gates therefore apply."""
    objects: pl.DataFrame
    """A row for each object, with ``kept``, ``reason`` and its measures."""
    place: Row
    """The columns that pick out this image or well in the tables, to exclude it. Empty if none do."""


@dataclass(frozen=True)
class Field(View):
    """An image or a stack. Its objects have an ``id``."""

    images: np.ndarray
    """(Z, Y, X), as a segmenter should learn from them."""
    labels: np.ndarray
    """(Z, Y, X): each pixel's ``id``."""
    segmenter: str | None = None
    """What drew them, if the settings leave that to the image."""


@dataclass(frozen=True)
class Chart(View):
    """Numbers where there is no image. Its objects span from ``start`` to ``stop``, or else are its points,
    with their ``id`` counting from 0.
    """

    x: pl.Series
    lines: pl.DataFrame
    """A panel for each column. The names label the axes."""
    style: str = "-"
    """Matplotlib's format."""


@dataclass(frozen=True)
class Spot:
    """Where a table's row is in its input."""

    view: int = 0
    id: int | None = None
    """Of its object in that view. A row about the whole view has none."""


@dataclass(frozen=True)
class Preview:
    """One input under one set of settings."""

    step: str
    """What a view is, such as "frame"."""
    length: int
    view: Callable[[int], Field | Chart]
    find: Callable[[Row, Tables], Spot]
    """Takes a row of the results, and all their tables."""
    first: Callable[[], int] = lambda: 0
    """Finds a view worth beginning with."""
    counts_from: int = 1
    """The number that the tables give the first view."""
    write_corrected: Callable[[Mapping[int, np.ndarray], Path], None] | None = None
    """Saves some views' labels in a folder as ``corrected=`` reads them, if the assay has that setting."""


@dataclass(frozen=True)
class Sample:
    """A simulation that takes seconds, and how to analyse it."""

    simulation: Mapping[str, str]
    inputs: str = ""
    """The file or folder to analyse, below the simulator's output."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """``{folder}`` stands for the simulator's output."""


@dataclass(frozen=True)
class Viewer(Generic[S]):
    open: Callable[[InputFile, S], Preview]
    """It is called again whenever a setting changes, so it should remember its slow steps."""
    sample: Sample
    plotted: tuple[str, str, str]
    """The table and two columns to plot at first."""
    compared: tuple[str, Mapping[str, str]]
    """The table to compare at first, and settings of ``compare`` that name its columns."""


def find_viewer(assay: str) -> Viewer[Any]:
    return import_module(f"zoo.assays.{assay}.viewer").VIEWER


def find_closest(objects: pl.DataFrame, row: Row, *columns: str) -> int | None:
    """The ``id`` of the object most like a row of the results. A preview numbers its objects afresh."""
    distance = pl.sum_horizontal((pl.col(name) - row[name]) ** 2 for name in columns)
    return objects.sort(distance)["id"][0] if len(objects) else None


@dataclass(frozen=True)
class PreviewCacheKey(Generic[S]):
    """An input and its settings as the key of a slow step, which only some settings bear on."""

    file: InputFile = field(compare=False)
    settings: S = field(compare=False)
    key: str

    @classmethod
    def ignoring(cls, file: InputFile, settings: S, *quick: str) -> "PreviewCacheKey[S]":
        values = {name: value for name, value in settings.per_input().items() if name not in quick}
        dates = [path.stat().st_mtime_ns for path in (file.path, *file.linked)]
        return cls(file, settings, repr((file, dates, values)))
