"""Plots of an instance segmentation against its ground truth."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from skimage.segmentation import find_boundaries

from zoo.processing.instances.intensity import Levels, compress
from zoo.report.figures import GREY, plot

_LARGEST_SIDE_PX = 700
_TRUE, _PREDICTED, _BOTH = (0, 0.7, 1), (1, 0.45, 0), (1, 1, 1)


@plot()
def precision_by_iou(figure: Figure, model: Mapping[str, float], baseline: Mapping[str, float]) -> str:
    axes = figure.subplots()
    axes.plot(list(map(float, model)), list(model.values()), "o-", label="model")
    axes.plot(list(map(float, baseline)), list(baseline.values()), "o-", color=GREY, label="threshold")
    axes.set(xlabel="IoU needed for a match", ylabel="AP, mean over images", ylim=(0, 1))
    axes.legend()
    return "AP is TP / (TP + FP + FN). The baseline is Li's threshold with a watershed."


@plot()
def counts_against_truth(figure: Figure, predictions: pl.DataFrame) -> str:
    axes = figure.subplots()
    axes.axline((0, 0), slope=1, color=GREY, linewidth=1)
    axes.scatter(predictions["true_count"], predictions["count"], s=14)
    axes.set(xlabel="true count", ylabel="predicted count")
    return "Each point is an image."


@plot(4.2, 4.2)
def outlines_over_image(figure: Figure, image: np.ndarray, truth: np.ndarray, predicted: np.ndarray) -> str:
    window = np.s_[:_LARGEST_SIDE_PX, :_LARGEST_SIDE_PX]
    canvas = compress(Levels.of(image).normalise(image[window])).clip(0, 1)[..., None].repeat(3, axis=2) * 0.8
    true, found = (find_boundaries(labels[window], mode="inner") for labels in (truth, predicted))
    canvas[true], canvas[found], canvas[true & found] = _TRUE, _PREDICTED, _BOTH
    axes = figure.subplots()
    axes.imshow(canvas)
    axes.set_axis_off()
    return " Its top left corner is shown." if max(image.shape) > _LARGEST_SIDE_PX else ""
