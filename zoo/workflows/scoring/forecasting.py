"""Scores and report for forecasters."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from zoo.pretrained.forecaster import Forecaster
from zoo.processing.encoders.curves import LINE, CurveEncoder
from zoo.processing.samples import Samples
from zoo.report import scores as plots
from zoo.report.page import Section
from zoo.stats.forecasting import coverage, forecast_errors, mean_curve, ridge
from zoo.workflows.scoring.base import Metrics, Scorer

BASELINES = ("mean_curve", "ridge", "no_growth")


class ForecastScorer(Scorer[Forecaster]):
    objective = "mape_percent"
    higher_is_better = False
    term = 100 * (pl.col("prediction").cast(pl.Float64) / pl.col("measured").cast(pl.Float64) - 1).abs()

    def calibrate(self, predictor: Forecaster, known: Samples) -> dict[str, Any]:
        return predictor.calibrate(known.inputs)

    def predictions(self, predictor: Forecaster, test: Samples, train: Samples | None) -> pl.DataFrame:
        """A row for each later scan that was really made."""
        encoder = predictor.encoder
        own = [forecast.columns() for forecast in predictor.forecasts(test.inputs)]
        forecasts = {name: [well[name] for well in own] for name in ("prediction", "lower", "upper")}
        forecasts |= {name: list(sizes) for name, sizes in _baselines(encoder, test, train).items()}
        parts = []
        for place, curve in enumerate(test.inputs):
            grid = encoder.later_hours(curve)
            is_scored = ~encoder.is_early(curve) & (curve[:, 0] <= grid[-1] + encoder.step_hours / 2)
            hours, measured, *_ = curve[is_scored].T
            columns = {"_place": np.full(len(hours), place), "hours": hours, "measured": measured}
            at_scans = {name: np.interp(hours, grid, sizes[place]) for name, sizes in forecasts.items()}
            parts.append(pl.DataFrame(columns | at_scans))
        scans = pl.concat(parts)
        info = test.info[scans["_place"]].with_columns(_value=pl.lit(encoder.value))
        return (info if "label" in info else info.with_columns(label=pl.lit("all"))).hstack(scans)

    def metrics(self, predictions: pl.DataFrame) -> Metrics:
        lines = predictions.partition_by("label", as_dict=True)
        return _scores(predictions) | {"lines": {str(key[0]): _scores(lines[key]) for key in sorted(lines)}}

    def summary(self, metrics: Metrics) -> pl.DataFrame:
        """Each line's errors, beside those of the simple forecasts."""
        return pl.DataFrame(
            {"line": line, "score": name, "value": scores[name], "lower": low, "upper": high}
            | {other.replace("_", " "): scores[other].get(name) for other in BASELINES if other in scores}
            for line, scores in metrics["lines"].items()
            for name, (low, high) in scores["intervals"].items()
        )

    def sections(self, predictions: pl.DataFrame, metrics: Metrics) -> list[Section]:
        value = predictions["_value"][0]
        caution = (
            "R² over time flatters any forecast. Compare the percentage error with the baselines. "
            "Coverage is the share of later scans inside their 90% interval."
        )
        scatter = plots.forecast_against_measured(predictions, value)
        return [Section("Forecasts", [caution, scatter, plots.forecast_curves(predictions, value)])]


def _baselines(encoder: CurveEncoder, test: Samples, train: Samples | None) -> dict[str, np.ndarray]:
    encoder = replace(encoder, steadies=False)  # smoothing odd scans is our method, not the baselines'
    early = np.stack([encoder.early_sizes(curve) for curve in test.inputs])
    no_growth = early[:, -1:].repeat(encoder.later_points, axis=1)
    if train is None:
        return {"no_growth": no_growth}
    fitted = {name: np.full_like(no_growth, np.nan) for name in ("mean_curve", "ridge")}
    lines = np.array([curve[0, LINE] for curve in test.inputs])
    for line in np.unique(lines):
        known = [curve for curve in train.inputs if curve[0, LINE] == line]
        known_early, known_later = (
            np.stack(list(map(sizes, known))) for sizes in (encoder.early_sizes, encoder.later_sizes)
        )
        fitted["mean_curve"][lines == line] = mean_curve(known_later, (lines == line).sum())
        fitted["ridge"][lines == line] = ridge(known_early, known_later, early[lines == line])
    return fitted | {"no_growth": no_growth}


def _scores(predictions: pl.DataFrame) -> Metrics:
    def errors(column: str) -> dict[str, Any]:
        rows = predictions.filter(pl.col(column).is_finite())
        wells = rows["group" if "group" in rows else "sample"].rank("dense").to_numpy()
        return forecast_errors(rows["measured"].to_numpy(), rows[column].to_numpy(), wells)

    own = errors("prediction")
    if (bounded := predictions.filter(pl.col("upper").is_finite())).height:
        is_inside = bounded.select(pl.col("measured").is_between("lower", "upper")).to_series().to_numpy()
        own["coverage_percent"] = coverage(is_inside, bounded["sample"].rank("dense").to_numpy())
    baselines = {
        name: {score: value for score, (value, _) in errors(name).items()}
        for name in BASELINES
        if name in predictions and predictions[name].is_finite().any()
    }
    return {
        "samples": predictions["sample"].n_unique(),
        **{name: value for name, (value, _) in own.items()},
        "intervals": {name: limits for name, (_, limits) in own.items()},
        "baseline": next(iter(baselines.values())),
        **baselines,
    }
