"""Scores, tuning and report for segmenters and detectors."""

import heapq
from typing import Any

import numpy as np
import polars as pl

from zoo.pretrained.segmenter import Segmenter
from zoo.processing.instances.threshold import threshold_nuclei
from zoo.processing.samples import Samples
from zoo.progress import progress
from zoo.report import segmentation as plots
from zoo.report.page import Picture, Section
from zoo.stats.instance_metrics import Matching, instance_scores, precision_curve
from zoo.workflows.scoring.base import Metrics, Scorer

WORST_SHOWN = 6
MOST_TUNING_IMAGES = 100
BASELINE_COLUMNS = ("_baseline_count", "_baseline_ious", "_baseline_dice")


class SegmentationScorer(Scorer[Segmenter]):
    objective = "ap50"
    term = pl.col("ap50").cast(pl.Float64)

    def tune(self, predictor: Segmenter, validation: Samples) -> dict[str, Any]:
        """Coordinate ascent. Each moves only for a gain beyond its standard error. Then the flags' limits."""
        chosen = predictor.thresholds
        if len(validation) < 2:
            return chosen
        images = validation.take(np.arange(0, len(validation), -(-len(validation) // MOST_TUNING_IMAGES)))
        for name, candidates in progress(predictor.candidates.items(), "Tuning"):
            trials = [chosen | {name: value} for value in dict.fromkeys([chosen[name], *candidates])]
            scores = np.array([_score_thresholds(predictor, trials, *pair) for pair in images.pairs])
            gains = scores - scores[:, :1]
            chosen = trials[np.argmax(gains.mean(axis=0) - gains.std(axis=0, ddof=1) / np.sqrt(len(gains)))]
        limits = predictor.with_thresholds(chosen).calibrate_limits(images.inputs)
        return chosen | ({"limits": limits} if limits or "limits" in chosen else {})

    def predictions(self, predictor: Segmenter, test: Samples, train: Samples | None) -> pl.DataFrame:
        """A row for each image."""
        rows: list[dict[str, Any]] = []
        worst: list[tuple[float, int, np.ndarray]] = []
        for place, (image, truth) in enumerate(progress(test.pairs, "Scoring", len(test), unit="images")):
            labels = predictor.predict(image)
            own = Matching.of(truth, labels)
            baseline = Matching.of(truth, threshold_nuclei(np.nan_to_num(predictor.encoder.bright(image))))
            worst = heapq.nsmallest(WORST_SHOWN, [*worst, (own.average_precision(), place, labels)])
            rows.append(
                {"true_count": own.n_true, "count": own.n_predicted, "matched": own.hits()}
                | {"ap50": own.average_precision(), "_ious": own.ious.tolist(), "_picture": None}
                | {"dice": own.dice, "_baseline_dice": baseline.dice}
                | {"_baseline_count": baseline.n_predicted, "_baseline_ious": baseline.ious.tolist()}
            )
        for _, place, labels in worst:
            picture = plots.outlines_over_image(test.inputs[place], test.ground_truth[place], labels)
            rows[place] |= {"_picture": picture.content, "_caption": picture.caption}
        ious = pl.List(pl.Float64)
        types: dict[str, Any] = {"_ious": ious, "_baseline_ious": ious, "_picture": pl.Binary}
        return test.info.hstack(pl.DataFrame(rows, schema_overrides=types, infer_schema_length=None))

    def metrics(self, predictions: pl.DataFrame) -> Metrics:
        own = _read_matchings(predictions.select("true_count", "count", "_ious", "dice"))
        baseline = _read_matchings(predictions.select("true_count", *BASELINE_COLUMNS))
        units = predictions["group" if "group" in predictions else "sample"].rank("dense").to_numpy()
        scores = instance_scores(own, units)
        return {
            "samples": predictions.height,
            "objects": predictions["true_count"].sum(),
            **{name: value for name, (value, _) in scores.items()},
            "intervals": {name: limits for name, (_, limits) in scores.items()},
            "baseline": {name: value for name, (value, _) in instance_scores(baseline, units).items()},
            "ap_by_iou": precision_curve(own),
            "baseline_ap_by_iou": precision_curve(baseline),
        }

    def sections(self, predictions: pl.DataFrame, metrics: Metrics) -> list[Section]:
        curve = plots.precision_by_iou(metrics["ap_by_iou"], metrics["baseline_ap_by_iou"])
        caption = "{sample}: AP {ap50:.2f}, {count} found of {true_count}.{_caption}"
        worst = predictions.drop_nulls("_picture").sort("ap50").head(WORST_SHOWN).iter_rows(named=True)
        pictures = [Picture(row["_picture"], caption.format(**row), width_px=420) for row in worst]
        legend = "True outlines are blue, predicted ones orange, and white where they agree."
        return [
            Section("Outlines and counts", [curve, plots.counts_against_truth(predictions)]),
            Section("The worst images", [legend, *pictures]),
        ]


def _read_matchings(columns: pl.DataFrame) -> list[Matching]:
    return [Matching(true, count, np.array(ious), dice) for true, count, ious, dice in columns.rows()]


def _score_thresholds(
    predictor: Segmenter, trials: list[dict[str, Any]], image: np.ndarray, truth: np.ndarray
) -> list[float]:
    """One image's average precision, less half its count error, under each set of thresholds."""
    runtime, outputs = predictor.runtime, dict[Any, np.ndarray]()

    def run_once(inputs: np.ndarray) -> np.ndarray:
        if (key := (inputs.shape, inputs.tobytes())) not in outputs:
            outputs[key] = runtime(inputs)
        return outputs[key].copy()

    predictor = predictor.with_runtime(run_once)
    matchings = (Matching.of(truth, predictor.with_spec(thresholds=own).predict(image)) for own in trials)
    return [matching.average_precision() - min(matching.count_error, 1) / 2 for matching in matchings]
