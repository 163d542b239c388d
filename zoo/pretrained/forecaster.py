"""Predicts growth."""

import numpy as np
import polars as pl

from zoo.pretrained.predictor import Predictor
from zoo.processing.encoders.curves import CurveEncoder
from zoo.processing.samples import Samples


class Forecaster(Predictor):
    """``predict`` gives a row for each well and later time: hours, prediction, and out_of_range."""

    encoder: CurveEncoder

    def _columns(self, samples: Samples) -> pl.DataFrame:
        sizes, outside = self.outputs(samples.inputs)
        points = self.spec.n_outputs
        return pl.DataFrame(
            {
                "_place": np.arange(len(samples)).repeat(points),
                "hours": np.ravel([self.encoder.later_hours(curve) for curve in samples.inputs]),
                "prediction": sizes.ravel().astype("f4"),
                "out_of_range": outside.repeat(points),
            }
        )
