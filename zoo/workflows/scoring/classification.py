"""Scores and report for classifiers."""

import numpy as np
import polars as pl

from zoo.errors import UserError, listed
from zoo.pretrained.classifier import PROBABILITY
from zoo.pretrained.predictor import Predictor
from zoo.processing.samples import Samples
from zoo.report import scores as plots
from zoo.report.page import Block, Section
from zoo.stats.classification import classification_scores
from zoo.workflows.scoring.base import Metrics, Scorer, score_table


class ClassificationScorer(Scorer):
    objective = "balanced_accuracy"

    def predictions(self, predictor: Predictor, test: Samples, train: Samples | None) -> pl.DataFrame:
        if unknown := sorted(set(test.info["label"].unique()) - set(predictor.classes)):
            raise UserError(
                f"The data have the class {listed(unknown)}, but {predictor.spec.name} knows only "
                f"{listed(predictor.classes, most=20)}. Rename it, or choose classes with data.classes=[a,b]."
            )
        return predictor.table(test)

    def metrics(self, predictions: pl.DataFrame) -> Metrics:
        probabilities = predictions.select(pl.selectors.starts_with(PROBABILITY))
        classes = [name.removeprefix(PROBABILITY) for name in probabilities.columns]
        truth = predictions["label"].cast(pl.Enum(classes)).to_physical().to_numpy().astype(np.int64)
        groups = Samples(None, predictions).codes("group")
        return classification_scores(truth, probabilities.to_numpy(), classes, groups)

    def summary(self, metrics: Metrics) -> pl.DataFrame:
        sizes = dict(zip(metrics["classes"], np.sum(metrics["confusion_matrix"], axis=1), strict=True))
        recalls = [
            (
                f"recall of {name} (n = {sizes[name]})",
                value,
                *metrics["recall_intervals"][name],
                1 / len(sizes),
            )
            for name, value in metrics["recall"].items()
        ]
        return pl.concat([super().summary(metrics), score_table(recalls)])

    def sections(self, predictions: pl.DataFrame, metrics: Metrics) -> list[Section]:
        blocks: list[Block] = [
            plots.confusion_matrix(np.array(metrics["confusion_matrix"]), metrics["classes"])
        ]
        if "roc_auc" in metrics:
            probabilities = {name: predictions[PROBABILITY + name].to_numpy() for name in metrics["recall"]}
            blocks.append(plots.roc_curves(predictions["label"].to_numpy(), probabilities))
        if "group" in predictions and predictions["group"].count():
            accuracy = (pl.col("label") == pl.col("prediction")).mean()
            blocks.append(
                predictions.group_by("label", "group")
                .agg(samples=pl.len(), recall=accuracy)
                .sort("label", "group")
            )
        return [Section("Errors", blocks)]


SCORER = ClassificationScorer()
