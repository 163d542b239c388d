"""Instance segmentation metrics: how well predicted objects match the ground truth, image by image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zoo.stats.bootstrap import bootstrap_counts, interval

IOU_THRESHOLDS = tuple(round(0.5 + 0.05 * step, 2) for step in range(10))


@dataclass(frozen=True)
class Matching:
    """The numbers of true and predicted objects in an image, and the IoU of each matched pair."""

    n_true: int
    n_predicted: int
    ious: np.ndarray
    dice: float
    """Of all objects' pixels together; 1 if there are none on either side."""

    @classmethod
    def of(cls, truth: np.ndarray, predicted: np.ndarray) -> "Matching":
        """Pairs objects whose IoU is at least 0.5. Only an exact tie offers two partners."""
        true_ids, true_areas = np.unique(truth[truth > 0], return_counts=True)
        found_ids, found_areas = np.unique(predicted[predicted > 0], return_counts=True)
        both = (truth > 0) & (predicted > 0)
        rows = np.searchsorted(true_ids, truth[both])
        columns = np.searchsorted(found_ids, predicted[both])
        pairs, shared = np.unique(rows * len(found_ids) + columns, return_counts=True)
        rows, columns = np.divmod(pairs, max(len(found_ids), 1))
        ious = shared / (true_areas[rows] + found_areas[columns] - shared)
        matched = np.flatnonzero(ious >= IOU_THRESHOLDS[0])
        for side in (rows, columns):
            matched = matched[np.unique(side[matched], return_index=True)[1]]
        total = true_areas.sum() + found_areas.sum()
        return cls(len(true_ids), len(found_ids), ious[matched], 2 * shared.sum() / total if total else 1.0)

    def hits(self, iou: float = 0.5) -> int:
        return int((self.ious >= iou).sum())

    def average_precision(self, iou: float = 0.5) -> float:
        """TP / (TP + FP + FN). Finding nothing in an empty image is right."""
        cases = self.n_true + self.n_predicted - self.hits(iou)
        return self.hits(iou) / cases if cases else 1.0

    @property
    def count_error(self) -> float:
        """The miscount as a share of the true count; an empty image counts as holding one."""
        return abs(self.n_predicted - self.n_true) / max(self.n_true, 1)


def precision_curve(images: Sequence[Matching]) -> dict[str, float]:
    """The mean AP over images at each IoU threshold."""
    return {
        str(iou): float(np.mean([image.average_precision(iou) for image in images])) for iou in IOU_THRESHOLDS
    }


def instance_scores(images: Sequence[Matching], units: np.ndarray) -> dict[str, tuple[float, list[float]]]:
    """Each score with its 95% confidence interval, by a bootstrap of the independent ``units``."""
    _, unit_of = np.unique(units, return_inverse=True)
    count = unit_of.max() + 1
    weights = np.vstack([np.ones(count), bootstrap_counts(count)])[:, unit_of]
    shares = [_shares(image) for image in images]
    scores = {}
    for name in shares[0]:
        above, below = (weights @ np.array([share[name] for share in shares])).T
        if below[0]:
            values = above[below > 0] / below[below > 0]
            scores[name] = float(values[0]), interval(values[0], values)
    return scores


def _shares(image: Matching) -> dict[str, tuple[float, float]]:
    """What an image adds to each score's numerator and denominator."""
    return {
        "ap50": (image.average_precision(), 1),
        "ap50_pooled": (image.hits(), image.n_true + image.n_predicted - image.hits()),
        "ap75": (image.average_precision(0.75), 1),
        "ap50_95": (sum(map(image.average_precision, IOU_THRESHOLDS)), len(IOU_THRESHOLDS)),
        "matched_iou": (image.ious.sum(), image.hits()),
        "dice": (image.dice, 1),
        "count_error_percent": (100 * image.count_error, 1),
        "count_bias_percent": (100 * (image.n_predicted - image.n_true), image.n_true),
    }
