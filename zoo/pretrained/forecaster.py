"""Predicts growth."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from zoo.io.files import to_json_types
from zoo.pretrained.predictor import Predictor
from zoo.processing.encoders.curves import LINE, CurveEncoder
from zoo.processing.growth.prediction_intervals import GrowthCurves, IntervalCalibration, PredictionBand
from zoo.processing.samples import Inputs, Samples


@dataclass(frozen=True)
class Forecast:
    """Of one well. A checkpoint without a calibration has bands of unknown width."""

    hours: np.ndarray
    size: PredictionBand
    hypoxia: PredictionBand | None
    refusal: str | None
    """Why it should not be trusted."""
    line: str | None = None

    def columns(self) -> dict[str, np.ndarray]:
        columns = {"hours": self.hours}
        for prefix, band in (("", self.size), ("hypoxic_", self.hypoxia)):
            if band is not None:
                names = (f"{prefix}{name}" for name in ("prediction", "lower", "upper"))
                columns |= dict(zip(names, (band.sizes, *band.limits()), strict=True))
        return columns


class Forecaster(Predictor[CurveEncoder]):
    """``predict`` gives a row for each well and later time: the forecast with its 90% prediction interval.

    Examples:
        >>> well = {"well": "B2", "cell_line": "WM983b", "hours": [48, 54, 60, 66, 72]}
        >>> scans = pl.DataFrame(well | {"area_um2": [110_000, 115_000, 121_000, 127_000, 133_000]})
        >>> forecast = zoo.load("growth_cnn.melanoma").predict(scans)
    """

    def forecasts(self, curves: Inputs) -> list[Forecast]:
        """For usable raw curves."""
        encoder, forecasts = self.encoder, []
        for curve, sizes, is_outside in zip(curves, *self.outputs(curves), strict=True):
            hours, early = encoder.later_hours(curve), encoder.early_sizes(curve)
            if calibration := self.calibrations.get(int(curve[0, LINE])):
                bands = calibration.bands(sizes, early, curve[0, 0])
                refusal = calibration.check_domain(early, curve[0, 0])
            else:
                unknown = np.full_like(sizes, np.nan)
                bands = PredictionBand(np.log(sizes.clip(1e-9)), unknown, unknown), None
                refusal = "its early course is outside the training range" if is_outside else None
            forecasts.append(Forecast(hours, *bands, refusal))
        return forecasts

    @cached_property
    def calibrations(self) -> dict[int, IntervalCalibration]:
        """By the line's place in the encoder."""
        stored = self.spec.thresholds.get("calibration", {})
        return {int(line): IntervalCalibration.from_json(own) for line, own in stored.items()}

    def calibrate(self, curves: Inputs) -> dict[str, Any]:
        """What to store among the thresholds, from the curves that the model has learnt."""
        calibrations = {}
        for line in sorted({int(curve[0, LINE]) for curve in curves}):
            own = [curve for curve in curves if curve[0, LINE] == line]
            wells = GrowthCurves(*self.encoder.on_grid(own))
            fitted, leverage = self.outputs(own)[0], wells.fit_regression().leverage
            calibration = IntervalCalibration.fit(wells, fitted, leverage, self.encoder.step_hours)
            calibrations[str(line)] = to_json_types(asdict(calibration))
        return {"calibration": calibrations}

    def _columns(self, samples: Samples) -> pl.DataFrame:
        parts = [
            pl.DataFrame(
                {"_place": place, **forecast.columns(), "out_of_range": forecast.refusal is not None}
            )
            for place, forecast in enumerate(self.forecasts(samples.inputs))
        ]
        none = {"_place": pl.Int32, "hours": pl.Float64, "prediction": pl.Float64, "out_of_range": pl.Boolean}
        table = pl.concat(parts or [pl.DataFrame(schema=none)], how="diagonal").fill_nan(None)
        return table.with_columns(pl.col(pl.Float64).exclude("hours").cast(pl.Float32))
