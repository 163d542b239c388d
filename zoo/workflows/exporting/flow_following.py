"""``zoo.processing.instances.decoding`` in operations that an ONNX graph can hold."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from zoo.processing.instances.decoding import DOUBLINGS, SHADING_BORDER_SHARE, STEP_PX, logit
from zoo.processing.instances.flow_targets import DEPTH, FLOW_X, FLOW_Y, FOREGROUND
from zoo.workflows.exporting.traceable import (
    count_up,
    dilate,
    keep_labels,
    measure_shape,
    reduce_by_label,
    resample,
    resample_labels,
    take_border,
    take_median,
)

MERGING_ROUNDS = 5


def decode_fields(fields: Tensor, thresholds: Mapping[str, float], least_areas_px: Tensor) -> Tensor:
    """A label image from a U-Net's (fields, Y, X) maps.

    Args:
        fields: the maps.
        thresholds: the least ``foreground`` probability of a pixel, and ``score`` of an object.
        least_areas_px: of an object inside the image, and of one on its border.
    """
    inside = fields[FOREGROUND] > logit(thresholds["foreground"])
    labels = _group_by_destination(fields, inside)
    areas = reduce_by_label(labels, inside.float())
    certainty = reduce_by_label(labels, fields[FOREGROUND].sigmoid()) / areas.clamp(min=1)
    scores = reduce_by_label(labels, fields[DEPTH], "amax") * certainty
    border = take_border(labels)
    edge = torch.ones_like(border, dtype=torch.float32)
    border_shares = torch.zeros_like(areas).scatter_reduce(0, border, edge / edge.sum(), "sum")
    is_large = areas > torch.where(border_shares > 0, least_areas_px[1], least_areas_px[0])
    return keep_labels(
        labels, (scores > thresholds["score"]) & is_large & (border_shares < SHADING_BORDER_SHARE)
    )


def enlarge_labels(labels: Tensor, inside: Tensor, shape: Tensor) -> Tensor:
    """``labels`` at another size, with smooth outlines where ``inside`` passes 0."""
    grown = torch.where(labels > 0, labels, dilate(labels.float()).long())
    return resample_labels(grown, shape) * (resample(inside, shape) > 0).long()


def measure_diameter(labels: Tensor) -> Tensor:
    """That of the object in which the median labelled pixel lies; 0 without objects."""
    areas = reduce_by_label(labels, (labels > 0).float())
    return 2 * (take_median(areas[labels], labels > 0) / math.pi).sqrt()


def _group_by_destination(fields: Tensor, inside: Tensor) -> Tensor:
    height, width = measure_shape(inside).long().unbind()
    y, x = count_up(height)[:, None], count_up(width)[None]
    stride = (1 / ((fields[FLOW_Y] ** 2 + fields[FLOW_X] ** 2).sqrt() + 1e-6)).clamp(min=STEP_PX)
    row, column = (
        torch.minimum((start + (fields[axis] * stride).round().long()).clamp(min=0), side - 1)
        for start, axis, side in ((y, FLOW_Y, height), (x, FLOW_X, width))
    )
    own, target = y * width + x, row * width + column
    following = torch.where(inside & inside.flatten()[target], target, own)
    for _ in range(DOUBLINGS):
        following = following.flatten()[following]
    arrivals = torch.zeros_like(stride).flatten()
    arrivals = arrivals.scatter_reduce(0, following.flatten(), inside.float().flatten(), "sum")
    sinks = functional.max_pool2d(functional.pad(arrivals[own][None, None], (1, 0, 1, 0)), 2, stride=1)[0, 0]
    return _label_components(sinks > 0).flatten()[following] * inside.long()


def _label_components(mask: Tensor) -> Tensor:
    """For small components: each pixel takes its neighbours' largest number, then that pixel's own."""
    own = mask.long().flatten().cumsum(0).reshape_as(mask) * mask.long()
    labels = own
    for _ in range(MERGING_ROUNDS):
        spread = dilate(labels.float()) * mask.float()
        labels = reduce_by_label(own, spread, "amax").long()[spread.long()]
    return labels
