"""Predicts classes."""

import numpy as np
import polars as pl

from zoo.pretrained.predictor import Predictor
from zoo.processing.samples import Samples

PROBABILITY = "probability_"


class Classifier(Predictor):
    """``predict`` gives a row for each sample: prediction, each class's probability, and out_of_range."""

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
