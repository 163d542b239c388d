"""What ``train``, ``crossval``, ``evaluate`` and ``sweep`` ask of a kind of model."""

import inspect
from abc import ABC, abstractmethod
from pkgutil import resolve_name
from typing import Any, ClassVar, Generic

import numpy as np
import polars as pl
from typing_extensions import TypeVar

from zoo.pretrained.checkpoint import SEGMENTER_KINDS
from zoo.pretrained.predictor import Predictor
from zoo.processing.samples import Samples
from zoo.report.page import Section
from zoo.settings import configure
from zoo.workflows.running.run import Run

Metrics = dict[str, Any]
P = TypeVar("P", bound=Predictor, default=Predictor)
FEW_SAMPLES = 20
SCORERS = {
    "classification": "classification:ClassificationScorer",
    "regression": "regression:RegressionScorer",
    "forecasting": "forecasting:ForecastScorer",
    **dict.fromkeys(SEGMENTER_KINDS, "segmentation:SegmentationScorer"),
}


class Scorer(ABC, Generic[P]):
    objective: ClassVar[str]
    """The score that audits and sweeps compare."""
    higher_is_better: ClassVar[bool] = True
    term: ClassVar[pl.Expr]
    """What a row of predictions.csv, read as text, adds to the mean that ``from_mean`` takes."""
    stratum: ClassVar[pl.Expr] = pl.lit("all")
    """Each one weighs the same in that mean."""

    def from_mean(self, mean: np.ndarray) -> np.ndarray:
        """The objective."""
        return mean

    def check_classes(self, classes: list[str], path: str | None) -> None:
        """Refuse data whose classes leave nothing to learn."""

    def tune(self, predictor: P, validation: Samples) -> dict[str, Any]:
        """Thresholds to store with the weights. ``validation`` may be empty."""
        return {}

    def calibrate(self, predictor: P, known: Samples) -> dict[str, Any]:
        """More to store with the weights, from the training and validation samples together."""
        return {}

    @abstractmethod
    def predictions(self, predictor: P, test: Samples, train: Samples | None) -> pl.DataFrame:
        """``test.info`` with what the scores need. A column named ``_...`` serves the report alone.

        ``train`` is there for baselines, except when a finished checkpoint is evaluated.
        """

    @abstractmethod
    def metrics(self, predictions: pl.DataFrame) -> Metrics:
        """``samples``, each score by name, and ``intervals`` and ``baseline`` by the same names."""

    def scores(self, predictions: pl.DataFrame) -> Metrics:
        """At least ``samples`` and each score by name, for a caller that needs no intervals."""
        return self.metrics(predictions)

    @abstractmethod
    def sections(self, predictions: pl.DataFrame, metrics: Metrics) -> list[Section]:
        """The report's part below the table of scores."""

    def summary(self, metrics: Metrics) -> pl.DataFrame:
        intervals, baseline = metrics["intervals"], metrics["baseline"]
        return score_table([(key, metrics[key], *intervals[key], baseline.get(key)) for key in intervals])

    def report(self, run: Run, predictions: pl.DataFrame, metrics: Metrics) -> list[Section]:
        """Write predictions.csv, and give the report's sections."""
        run.table("predictions", predictions.drop("row", "reason", "subset", "^_.*$", strict=False))
        if metrics["samples"] < FEW_SAMPLES:
            run.notes.append(f"The samples scored ({metrics['samples']}) are too few to judge a model by.")
        basis = f"On {metrics['samples']} samples, with 95% intervals."
        return [Section("Scores", [basis, self.summary(metrics)]), *self.sections(predictions, metrics)]


def choose_scored_samples(is_seen: np.ndarray, name: str) -> tuple[np.ndarray, list[str]]:
    """A mask of the samples to score, and what the user should know of it.

    Args:
        is_seen: which samples a checkpoint has learnt from. They are left out, unless there are no others.
        name: that checkpoint's.
    """
    if not is_seen.any():
        return ~is_seen, []
    if is_seen.all():
        return is_seen, [
            f"{name} was trained on all {len(is_seen)} of these samples. So these are training scores, "
            "which say nothing of new data. Its held-out scores are on its card: see `cytozoo info`."
        ]
    return ~is_seen, [
        f"{name} was trained on {is_seen.sum()} of these {len(is_seen)} samples, so they are not scored."
    ]


def score_table(rows: list[tuple[Any, ...]]) -> pl.DataFrame:
    schema = {"score": pl.String} | dict.fromkeys(("value", "lower", "upper", "trivial baseline"), pl.Float64)
    return pl.DataFrame(rows, schema, orient="row")


def scorer_for(kind: str, settings: dict[str, Any]) -> Scorer:
    """With those of a command's ``settings`` that bear on the scores."""
    scorer = resolve_name(f"zoo.workflows.scoring.{SCORERS[kind]}")
    own = {name: settings[name] for name in inspect.signature(scorer).parameters if name in settings}
    return configure(scorer, own) if own else scorer()
