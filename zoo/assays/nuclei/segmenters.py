"""What ``segmenter=`` names, as a function from a stack to the labels of each of its planes."""

import functools

import numpy as np

from zoo.assays.checkpoints import OUTLINERS, hashes, load_once
from zoo.assays.nuclei.counting import Segment
from zoo.assays.nuclei.settings import THRESHOLD, NucleiSettings


def segmenter(settings: NucleiSettings) -> Segment:
    if settings.segmenter != THRESHOLD:
        model = load_once(settings.segmenter, OUTLINERS)
        return functools.partial(model.predict_planes, diameter_px=settings.diameter_px)
    from zoo.processing.threshold import MIN_AREA_PX, threshold_nuclei

    min_area_px = MIN_AREA_PX if settings.min_area_px is None else settings.min_area_px
    if settings.preset == "paper":
        return lambda projections: np.stack([threshold_nuclei(image, min_area_px) for image in projections])
    return lambda stack: threshold_nuclei(stack, min_area_px)


def checkpoints(settings: NucleiSettings) -> dict[str, str]:
    return {} if settings.segmenter == THRESHOLD else hashes(settings.segmenter, kind=OUTLINERS)
