"""What an assay shows of one input, so that the app knows no assay.

zoo/assays/NAME/viewer.py     VIEWER = Viewer(...)
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl

from zoo.assays.base import S, Tables
from zoo.assays.editing import UNCORRECTED, Corrected
from zoo.io.files import InputFile
from zoo.processing.scales import Axis

Row = Mapping[str, Any]
T = TypeVar("T")
MOST_DOTS = 10_000
"""Of a chart of loose dots, an even sample of up to so many is drawn."""


@dataclass(frozen=True)
class View:
    caption: str
    table: str
    """The table that the objects go to, whose gates therefore apply."""
    objects: pl.DataFrame
    """A row for each object, with ``kept``, ``reason`` and its measures."""
    place: Row
    """The columns that pick out this image or well in the tables, to exclude it. Empty if none do."""
    axes: Mapping[str, Axis] = field(default_factory=dict, kw_only=True)
    """As from ``Assay.describe_axes``, so that a gate may name a column by an alias."""


@dataclass(frozen=True)
class Channels:
    pixels: np.ndarray
    """(C, Z, Y, X), with the planes of the labels."""
    given_names: Sequence[str]
    """Empty where the file gives none."""
    outlined: int | None = 0
    is_colour: bool = False
    """They are a photograph's red, green and blue."""

    @property
    def names(self) -> list[str]:
        return [name or f"Channel {number}" for number, name in enumerate(self.given_names, start=1)]


@dataclass(frozen=True)
class Field(View):
    """An image or a stack. Its objects have an ``id``."""

    images: np.ndarray
    """(Z, Y, X), as a segmenter should learn from them."""
    labels: np.ndarray
    """(Z, Y, X): each pixel's ``id``."""
    segmenter: str | None = None
    """What drew them, if the settings leave that to the image."""
    channels: Channels | None = None
    """What to show, if that is more than ``images``."""
    pixel_um: float | None = None
    planes: int | None = None
    depth: int = 1
    """Where the labels are of projections: the stack's planes, and how many of them make one."""
    corrected: Corrected = UNCORRECTED
    caution: str = ""
    """Why its outlines are not to be trusted, or are missing."""
    remedies: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """The settings that would answer the caution, by a button's text."""

    @property
    def shown(self) -> Channels:
        return self.channels or Channels(self.images[None], ("",))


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


@dataclass(frozen=True)
class Sample:
    """A simulation that takes seconds, and how to analyse it."""

    simulation: Mapping[str, str]
    inputs: str = ""
    """The file or folder to analyse, below the simulator's output."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """``{folder}`` stands for the simulator's output."""


@dataclass(frozen=True)
class PlateViewer:
    """For an assay that takes ``plate_map`` and writes wells.csv."""

    tables: Mapping[str, str]
    """Those whose rows are a well's pictures or objects, each with what the user calls them."""
    report: str
    """The module whose ``list_curves(tables)`` gives what draws each row of dose_response.csv."""
    readout: str = ""
    """The setting that names the column of wells.csv for those curves, if they need one."""
    wells: Callable[[Tables, Row], pl.DataFrame] = lambda tables, settings: tables["wells"]
    """With any more columns that are worth a colour."""


@dataclass(frozen=True)
class Viewer(Generic[S]):
    open: Callable[[InputFile, S], Preview]
    """It is called again whenever a setting or one of the file's ``edits`` changes,
    so it should remember its slow steps.
    """
    sample: Sample
    plotted: tuple[str, str, str]
    """The table and two columns to plot at first."""
    compared: tuple[str, Mapping[str, str]]
    """The table to compare at first, and settings of ``compare`` that name its columns."""
    first: tuple[str, ...] = ()
    """The few settings that matter most. The form folds the others away."""
    models: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each setting that names a model, the shipped ones that fit, and any words that it takes."""
    plate: PlateViewer | None = None
    remedies: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By a button's text: settings to offer when an input fails for want of them."""
    list_unused: Callable[[Sequence[Path]], Collection[str]] = lambda files: ()
    """The settings that have no bearing on these inputs, which the form then leaves out."""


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

    def remember(self, step: str, index: int, work: Callable[[], T]) -> T:
        """What ``work`` gave for this view, if it ran lately."""
        if not (kept := _find_slot(self, step, index)):
            kept.append(work())
        return kept[0]


@lru_cache(maxsize=6)
def _find_slot(key: PreviewCacheKey[Any], step: str, index: int) -> list[Any]:
    return []
