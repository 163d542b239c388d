"""Operations on planes, written so that a traced ONNX graph takes any size. Sizes are tensors throughout."""

import torch
from torch import Tensor
from torch.nn import functional


def measure_shape(plane: Tensor) -> Tensor:
    """The height and width as floats, which tracing cannot mistake for constants."""
    return torch.stack([torch.ones_like(side, dtype=torch.float32).sum() for side in (plane[:, 0], plane[0])])


def count_up(*limits: Tensor) -> Tensor:
    """``torch.arange``, whose annotations do not allow the tensors that tracing needs."""
    return torch.arange(*limits)  # type: ignore[call-overload]


def resample(plane: Tensor, shape: Tensor) -> Tensor:
    """``plane`` at another height and width: by area averaging where it shrinks, and else bilinear."""
    old = measure_shape(plane)
    return _weigh_pixels(old[0], shape[0]) @ plane @ _weigh_pixels(old[1], shape[1]).T


def resample_labels(labels: Tensor, shape: Tensor) -> Tensor:
    """``labels`` at another height and width, by nearest neighbour."""
    old = measure_shape(labels)
    rows, columns = (_locate_centres(old[axis], shape[axis]).long() for axis in (0, 1))
    return labels.index_select(0, rows).index_select(1, columns)


def dilate(plane: Tensor) -> Tensor:
    """The largest value in each 3 x 3 square."""
    return functional.max_pool2d(plane[None, None], 3, stride=1, padding=1)[0, 0]


def rank_values(values: Tensor, is_counted: Tensor) -> Tensor:
    """The counted values in rising order. If there is none, a 0 stands in."""
    is_empty = (is_counted.sum() == 0).reshape(1)
    chosen = torch.cat([is_counted.flatten(), is_empty]).nonzero()[:, 0]
    return functional.pad(values.flatten(), (0, 1)).mul(~is_empty).index_select(0, chosen).sort().values


def take_quantile(ranked: Tensor, share: float) -> Tensor:
    return ranked[(torch.ones_like(ranked).sum() * share).long()]


def take_median(values: Tensor, is_counted: Tensor) -> Tensor:
    return take_quantile(rank_values(values, is_counted), 0.5)


def take_border(plane: Tensor) -> Tensor:
    return torch.cat([plane[0], plane[-1], plane[:, 0], plane[:, -1]])


def reduce_by_label(labels: Tensor, values: Tensor, reduction: str = "sum") -> Tensor:
    """The "sum" or "amax" of ``values`` for each label, from 0 to the largest."""
    totals = torch.zeros_like(count_up(labels.max() + 1), dtype=torch.float32)
    return totals.scatter_reduce(0, labels.flatten(), values.flatten(), reduction)


def keep_labels(labels: Tensor, is_kept: Tensor) -> Tensor:
    """``labels`` without those for which ``is_kept`` is false, numbered from 1 without gaps."""
    kept = functional.pad(is_kept.long()[1:], (1, 0))
    return (kept.cumsum(0) * kept)[labels]


def _locate_centres(old: Tensor, new: Tensor) -> Tensor:
    return (count_up(new.long()).float() + 0.5) * (old / new)


def _weigh_pixels(old: Tensor, new: Tensor) -> Tensor:
    """(new, old): how much of each old pixel lies under a new one, which is at least as wide."""
    centres, reach = _locate_centres(old, new)[:, None], (old / new).clamp(min=1) / 2
    starts = count_up(old.long()).float()[None]
    overlaps = (torch.minimum(centres + reach, starts + 1) - torch.maximum(centres - reach, starts)).relu()
    return overlaps / overlaps.sum(dim=1, keepdim=True)
