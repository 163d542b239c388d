"""Scores and report for models that estimate a number."""

import numpy as np
import polars as pl

from zoo.pretrained.predictor import Predictor
from zoo.processing.samples import Samples
from zoo.report.page import Block, Section
from zoo.report.scores import predicted_against_true
from zoo.stats.design.codes import to_codes
from zoo.stats.regression import regression_scores
from zoo.workflows.scoring.base import Metrics, Scorer

TRIVIAL = "_trivial"


class RegressionScorer(Scorer):
    objective = "rmse"
    higher_is_better = False
    term = (pl.col("prediction").cast(pl.Float64) - pl.col("label").cast(pl.Float64)) ** 2

    def from_mean(self, mean: np.ndarray) -> np.ndarray:
        return np.sqrt(mean)

    def predictions(self, predictor: Predictor, test: Samples, train: Samples | None) -> pl.DataFrame:
        """The baseline is the mean training label, or in an evaluation that of the samples themselves."""
        table = predictor.table(test).with_columns(
            pl.lit((train or test).info["label"].mean()).alias(TRIVIAL)
        )
        return table if table["lower"].count() else table.drop("lower", "upper")

    def metrics(self, predictions: pl.DataFrame) -> Metrics:
        columns = predictions.select("label", "prediction", TRIVIAL).cast(pl.Float64).to_numpy()
        groups = to_codes(predictions["group"]) if "group" in predictions else None
        return regression_scores(columns[:, 0], columns[:, 1], columns[:, 2], groups)

    def sections(self, predictions: pl.DataFrame, metrics: Metrics) -> list[Section]:
        blocks: list[Block] = [predicted_against_true(predictions)]
        if "group" in predictions and predictions["group"].count():
            error = (pl.col("prediction") - pl.col("label")).abs().mean()
            means = predictions.group_by("group").agg(
                pl.mean("label", "prediction"), mae=error, samples=pl.len()
            )
            blocks.append(means.sort("label", "group"))
        return [Section("Errors", blocks)]
