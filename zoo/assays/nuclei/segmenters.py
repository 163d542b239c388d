"""What ``segmenter=`` names, as a function from a stack to the labels of each of its planes."""

import functools
from typing import cast

import numpy as np

from zoo.assays.nuclei.counting import Segment
from zoo.assays.nuclei.settings import THRESHOLD, NucleiSettings
from zoo.errors import UserError
from zoo.pretrained.catalogue import open_checkpoint
from zoo.pretrained.loading import load
from zoo.pretrained.segmenter import Segmenter


def segmenter(settings: NucleiSettings) -> Segment:
    if settings.segmenter != THRESHOLD:
        model = _load(settings.segmenter, checkpoints(settings)[settings.segmenter])
        return functools.partial(model.predict_planes, diameter_px=settings.diameter_px)
    from zoo.processing.threshold import MIN_AREA_PX, threshold_nuclei

    min_area_px = MIN_AREA_PX if settings.min_area_px is None else settings.min_area_px
    if settings.preset == "paper":
        return lambda projections: np.stack([threshold_nuclei(image, min_area_px) for image in projections])
    return lambda stack: threshold_nuclei(stack, min_area_px)


def checkpoints(settings: NucleiSettings) -> dict[str, str]:
    if settings.segmenter == THRESHOLD:
        return {}
    checkpoint = open_checkpoint(settings.segmenter)
    if checkpoint.spec.kind not in ("segmentation", "detection"):
        raise UserError(f"segmenter={settings.segmenter} outlines nothing. Use unet.nuclei, or threshold.")
    return {settings.segmenter: checkpoint.sha256}


@functools.lru_cache(maxsize=2)
def _load(source: str, sha256: str) -> Segmenter:
    """A worker keeps its network between files. With the hash, it notices a folder that was retrained."""
    return cast(Segmenter, load(source))
