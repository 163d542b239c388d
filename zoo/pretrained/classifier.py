"""Predicts classes."""

import numpy as np
import polars as pl

from zoo.pretrained.predictor import Predictor
from zoo.processing.samples import Samples
from zoo.stats.classification import corrected_shares

PROBABILITY = "probability_"
WIDEST_USEFUL_INTERVAL = 0.9


class Classifier(Predictor):
    """``predict`` gives a row for each sample: prediction, each class's probability, and out_of_range."""

    def shares(self, predictions: pl.Series) -> pl.DataFrame:
        """A row for each class. If the model has scores, its errors are undone in ``corrected_share``."""
        counts = np.array([(predictions == name).sum() for name in self.classes])
        shares = pl.DataFrame(
            {"class": self.classes, "predicted": counts, "share": counts / max(1, counts.sum())}
        )
        confusion = np.array(self.spec.scores.get("confusion_matrix", [[0]]))
        if not (counts.any() and confusion.sum(axis=1).all()):
            return shares
        corrected, limits = corrected_shares(counts, confusion)
        known = pl.Series(np.where(np.ptp(limits, axis=1) > WIDEST_USEFUL_INTERVAL, np.nan, corrected))
        return shares.with_columns(
            corrected_share=known.fill_nan(None), lower=limits[:, 0], upper=limits[:, 1]
        )

    def _columns(self, samples: Samples) -> pl.DataFrame:
        probabilities, outside = self.outputs(samples.inputs)
        return pl.DataFrame(
            {
                "_place": np.arange(len(samples)),
                "prediction": pl.Series(self.classes).gather(probabilities.argmax(axis=1)),
                **{
                    PROBABILITY + name: probabilities[:, at].astype("f4")
                    for at, name in enumerate(self.classes)
                },
                "out_of_range": outside,
            }
        )
