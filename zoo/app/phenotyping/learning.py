"""The few-shot model that follows the labels, in memory."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from zoo.app.phenotyping.cells import Cells
from zoo.errors import UserError
from zoo.models.few_shot import FewShotClassifier
from zoo.processing.crop_samples import crop_samples
from zoo.processing.encoders.descriptors import CELLS_TO_CHOOSE_ON, DescriptorEncoder
from zoo.processing.intensities import find_phase_channels
from zoo.processing.samples import Inputs
from zoo.stats.splits import fewest_groups

FEWEST_TO_LEARN = 2


@dataclass(frozen=True)
class Lesson:
    model: FewShotClassifier
    classes: list[str]
    confusion: np.ndarray
    """Held-out cells, by their label and by the class that they were given."""
    held_out: str | None
    """“well” or “file”, if those were held out whole."""


class Learner:
    """It measures each cell once."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        samples = crop_samples(cells.take(cells.find_rows()[:CELLS_TO_CHOOSE_ON]), cells.pixels)
        some = samples.take(samples.usable).inputs
        self._encoder = DescriptorEncoder.suiting(cells.pixels, some)
        self._is_phase = find_phase_channels(self._encoder.resample(some)).any()
        self._descriptors: dict[int, np.ndarray | None] = {}
        self._views: dict[int, np.ndarray | None] = {}
        self._last: tuple[dict[int, str], Lesson | None] = {}, None

    def learn(self, labels: dict[int, str]) -> Lesson | None:
        """From the classes that have two cells. None until there are two such."""
        if (last := self._last)[0] != labels:
            last = self._last = labels, self._fit(labels)
        return last[1]

    def predict(self, lesson: Lesson, rows: Sequence[int]) -> dict[int, tuple[str, float]]:
        """The class and its probability, for those of the cells that the model can take."""
        if not (found := self._measure(rows, self._descriptors, self._encoder)):
            return {}
        answers = zip(found, lesson.model.predict_proba(np.stack(list(found.values()))), strict=True)
        return {row: (lesson.classes[own.argmax()], float(own.max())) for row, own in answers}

    def _fit(self, labels: dict[int, str]) -> Lesson | None:
        views = self._measure(sorted(labels), self._views, self._encoder.encode_views)
        sizes = Counter(labels[row] for row in views)
        if len(classes := sorted(name for name in sizes if sizes[name] >= FEWEST_TO_LEARN)) < 2:
            return None
        rows = [row for row in views if labels[row] in classes]
        truth = np.array([classes.index(labels[row]) for row in rows])
        inputs, optional = (
            np.stack([views[row] for row in rows]),
            [] if self._is_phase else self._encoder.levels,
        )
        cells = self._cells
        one_cell = ["file", *(key for key in cells.store.keys if key != "view")]
        for unit, columns in ((cells.unit, cells.unit_columns), (None, one_cell)):
            groups = cells.index[rows].select(pl.struct(columns).rank("dense")).to_series().to_numpy()
            if fewest_groups(truth, groups) >= 2:
                with suppress(UserError):  # no split has every class on both sides
                    model = FewShotClassifier().fit(inputs, truth, groups, optional)
                    confusion = np.zeros((len(classes),) * 2, int)
                    np.add.at(confusion, (truth, model.held_out_.argmax(axis=1)), 1)
                    return Lesson(model, classes, confusion, unit)
        return None

    def _measure(
        self, rows: Sequence[int], known: dict[int, np.ndarray | None], encode: Callable[[Inputs], np.ndarray]
    ) -> dict[int, np.ndarray]:
        if len(new := np.array([row for row in rows if row not in known])):
            samples = crop_samples(self._cells.take(new), self._cells.pixels)
            usable = samples.usable
            values = encode(samples.take(usable).inputs) if usable.any() else np.zeros(0)
            known.update(dict.fromkeys(new.tolist()) | dict(zip(new[usable].tolist(), values, strict=True)))
        return {row: own for row in rows if (own := known[row]) is not None}
