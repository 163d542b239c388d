"""Predicts numbers."""

import numpy as np
import polars as pl

from zoo.pretrained.embeddings import EmbeddingPredictor
from zoo.pretrained.predictor import E
from zoo.processing.samples import Samples


class Regressor(EmbeddingPredictor[E]):
    """``predict`` gives a row for each sample: prediction, lower, upper and out_of_range.

    ``lower`` to ``upper`` is a 95% prediction interval, from the errors on held-out samples. It is null if
    those were too few.

    Examples:
        >>> settings = {"task": "regression", "data.path": "doses.csv", "data.label": "dose_um"}
        >>> trained = zoo.train("logistic", settings)
        >>> doses = zoo.load(trained.checkpoint).predict("doses.csv")["prediction"]
    """

    def _columns(self, samples: Samples) -> pl.DataFrame:
        outputs, outside = self.outputs(samples.inputs)
        values, margin = pl.Series(outputs[:, 0], dtype=pl.Float32), self.spec.scores.get("margin_95")
        return pl.DataFrame({"prediction": values}).with_columns(
            lower=pl.col("prediction") - pl.lit(margin, pl.Float32),
            upper=pl.col("prediction") + pl.lit(margin, pl.Float32),
            out_of_range=outside,
            _place=np.arange(len(samples)),
        )
