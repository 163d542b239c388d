"""What ``segmenter=`` names, as a function from a stack to the labels of each of its planes."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from zoo.assays.checkpoints import hashes, load_once
from zoo.assays.nuclei.counting import Segment
from zoo.assays.nuclei.settings import THRESHOLD, NucleiSettings
from zoo.assays.refining import hash_refiner, refine_outlines
from zoo.pretrained.checkpoint import SEGMENTER_KINDS
from zoo.processing.instances.intensity import Levels

if TYPE_CHECKING:
    from zoo.pretrained.segmenter import Segmenter

SCORE_IN_STACKS = 0.55
"""A factor on the score threshold: deep nuclei are faint, and the 3D filters remove false positives."""


def load_segmenter(settings: NucleiSettings) -> Segment:
    segment = _choose_segmenter(settings)
    return lambda stack: refine_outlines(segment(stack), stack, settings)


def _choose_segmenter(settings: NucleiSettings) -> Segment:
    if settings.segmenter != THRESHOLD:
        return partial(
            _segment_planes, load_once(settings.segmenter, SEGMENTER_KINDS, settings.device), settings
        )
    from zoo.processing.instances.threshold import MIN_AREA_PX, threshold_nuclei

    min_area_px = MIN_AREA_PX if settings.min_area_px is None else settings.min_area_px
    if settings.preset == "paper":
        return lambda projections: np.stack([threshold_nuclei(image, min_area_px) for image in projections])
    # A threshold would split pure noise, too.
    return lambda stack: threshold_nuclei(stack, min_area_px) * Levels.of(stack).is_clear


def checkpoints(settings: NucleiSettings) -> dict[str, str]:
    network = None if settings.segmenter == THRESHOLD else settings.segmenter
    return hashes(network, kind=SEGMENTER_KINDS) | hash_refiner(settings)


def _segment_planes(model: "Segmenter", settings: NucleiSettings, stack: np.ndarray) -> np.ndarray:
    limits = model.thresholds
    if len(stack) > 1 and settings.preset != "paper" and "score" in limits and Levels.of(stack).is_clear:
        model = model.with_thresholds({"score": SCORE_IN_STACKS * limits["score"]})
    return model.predict_planes(stack, settings.diameter_px)
