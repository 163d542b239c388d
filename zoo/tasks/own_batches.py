"""From the (x, y) of a user's DataLoader to a task's batch, by the preprocessing that ``predict`` uses."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
from torch import Tensor

from zoo.errors import UserError, listed
from zoo.pretrained.encoded import Encoded
from zoo.pretrained.loading import predictor_class
from zoo.pretrained.predictor import summarise_inputs
from zoo.pretrained.tuning import Tuning
from zoo.processing.encoders.base import TableEncoder, number_samples
from zoo.processing.samples import Inputs
from zoo.tasks.batches import Crops, stack_tensors

if TYPE_CHECKING:
    from zoo.pretrained.segmenter import Segmenter
    from zoo.tasks.base import Task

SIZE_JITTER_OCTAVES, UNSCALED_SHARE = 0.5, 0.2


def prepare_batch(task: "Task", tuning: Tuning, batch: Any, is_training: bool) -> Any:
    """What ``task.loss`` takes."""
    if _is_prepared(batch):
        return batch
    if not isinstance(batch, list | tuple) or len(batch) != 2:
        raise UserError(f"Each item of the Dataset must be a pair (x, y), but a batch is {_describe(batch)}.")
    x, y = batch
    raw = _read_raw(tuning, x)
    if tuning.parent.is_segmenter:
        parts = _prepare_images(_as_segmenter(task, tuning), x, raw, _to_array(y), is_training)
        prepared: Any = Crops(*(part.to(task.device) for part in parts))
    else:
        inputs = _encode(tuning, x, raw)
        parts = [inputs, _read_targets(tuning, y, len(inputs)), torch.ones(len(inputs))]
        prepared = tuple(part.to(task.device) for part in parts)
    if is_training:
        summary = summarise_inputs(parts[0].numpy())
        learnt = number_samples(parts[0].numpy() if raw is None else raw)
        tuning.note_samples(learnt.fingerprints(), [summary.min(0).tolist(), summary.max(0).tolist()])
    return prepared


def predict_batch(task: "Task", tuning: Tuning, batch: Any) -> Tensor:
    """What ``task.infer`` gives; for a segmenter's raw images, their labels."""
    if _is_prepared(batch):
        return task.infer(batch[0])
    x = batch[0] if isinstance(batch, list | tuple) and len(batch) in (1, 2) else batch
    raw = _read_raw(tuning, x)
    if tuning.parent.is_segmenter and raw is not None:
        return torch.from_numpy(np.stack(_as_segmenter(task, tuning).predict(list(raw))))
    return task.infer(_encode(tuning, x, raw).to(task.device))


def _is_prepared(batch: Any) -> bool:
    """A datamodule's batch is a tuple of (inputs, targets, weights) or more. A DataLoader makes lists."""
    return isinstance(batch, tuple) and len(batch) > 2


def _read_raw(tuning: Tuning, x: Any) -> Inputs | None:
    """The raw samples in ``x``; None if it holds encoded ones."""
    if isinstance(x, Encoded):
        return None
    values, encoder, spec = _to_array(x), tuning.encoder, tuning.parent
    if not isinstance(encoder, TableEncoder):
        if values.ndim < 3:
            raise UserError(f"{spec.name} takes a batch of images, but x has the shape {values.shape}.")
        return encoder.from_memory(list(values)).inputs
    if encoder.needs_context:
        raise UserError(
            f"{spec.name} normalises rows to their controls, so x must be model.preprocess(table)."
        )
    # A track or a curve is resampled from a table's rows, so no raw one has the shape of an input.
    is_row = len(spec.input_shape) == 1
    if list(values.shape[1:]) != spec.input_shape:
        wanted = (
            f"rows of {listed(encoder.array_columns())}" if is_row else "what model.preprocess(table) gives"
        )
        raise UserError(
            f"{spec.name} takes {wanted}, of shape {tuple(spec.input_shape)} each, but x has the shape "
            f"{values.shape}."
        )
    return values if is_row else None


def _encode(tuning: Tuning, x: Any, raw: Inputs | None) -> Tensor:
    encoded = _to_array(x) if raw is None else tuning.encoder(raw)
    if not np.isfinite(encoded).all():
        raise UserError("x has values that are NaN or infinite. Leave those samples out.")
    return torch.tensor(encoded, dtype=torch.float32)


def _read_targets(tuning: Tuning, y: Any, count: int) -> Tensor:
    spec, values = tuning.parent, _to_array(y)
    has_classes = spec.kind == "classification"
    width = 1 if has_classes else spec.n_outputs
    if values.size != count * width:
        raise UserError(f"y must have {width} value(s) for each of {count} samples, but is {values.shape}.")
    if not has_classes:
        # A forecaster's loss passes over the scans that were not made.
        if not np.isfinite(values).all() and spec.kind != "forecasting":
            raise UserError("y has values that are NaN or infinite. Leave those samples out.")
        return torch.tensor(values, dtype=torch.float32).reshape(count, width)
    places = {key: place for place, name in enumerate(spec.classes) for key in (name, place)}
    if unknown := set(values.ravel().tolist()) - places.keys():
        raise UserError(
            f"y holds {listed(sorted(unknown))}, but {spec.name} has the classes "
            f"{listed(spec.classes, most=20)}, numbered from 0.",
            remedy="For other classes, call model.with_classes(names) first.",
        )
    return torch.tensor([places[value] for value in values.ravel().tolist()])


def _prepare_images(
    segmenter: "Segmenter", x: Any, planes: Inputs | None, y: np.ndarray, is_training: bool
) -> list[Tensor]:
    from skimage.measure import label as split_into_connected

    from zoo.processing.instances.flow_targets import fields_from_labels, pixel_weights, typical_diameter
    from zoo.processing.instances.inference import resize_labels

    def measure(labels: Inputs) -> float:
        return float(
            np.median(list(filter(None, map(typical_diameter, labels))) or segmenter.encoder.object_px)
        )

    y = y[:, 0] if y.ndim == 4 and y.shape[1] == 1 else y
    if y.ndim != 3 or (planes is not None and y.shape[1:] != planes[0].shape) or (y % 1).any() or y.min() < 0:
        raise UserError(
            f"y must be a label image of each image's height and width, but is {y.dtype} of shape {y.shape}.",
            remedy="Give whole numbers, with 0 for background.",
        )
    truths = [split_into_connected(labels.astype(np.int64)).astype(np.int32) for labels in y]
    if planes is None:
        images = _to_array(x).astype(np.float32)
    else:
        diameter = measure(truths)
        if (
            is_training
        ):  # the network also tells the objects' size, which it would forget if that never varied
            chance, jitter = torch.rand(2).tolist()
            unscaled = segmenter.encoder.diameter_px if chance < UNSCALED_SHARE else None
            diameter = unscaled or diameter * 2 ** (SIZE_JITTER_OCTAVES * (2 * jitter - 1))
        images = np.stack([segmenter.encode_plane(plane, diameter) for plane in planes])
    truths = [resize_labels(labels, images.shape[2:]) for labels in truths]
    sizes = (measure([labels]) for labels in truths)
    return stack_tensors(
        (image, labels, fields_from_labels(labels, size), pixel_weights(labels, size))
        for image, labels, size in zip(images, truths, sizes, strict=True)
    )


def _as_segmenter(task: "Task", tuning: Tuning) -> "Segmenter":
    spec, encoder = tuning.parent, tuning.encoder
    return cast("Segmenter", predictor_class(spec.kind, encoder)(spec, encoder, task.run, task))


def _to_array(values: Any) -> np.ndarray:
    if not isinstance(values, Tensor):
        return np.asarray(values)
    values = values.detach().cpu()
    return (values.float() if values.is_floating_point() else values).numpy()


def _describe(batch: Any) -> str:
    return f"a {type(batch).__name__}" + (f" of {len(batch)}" if isinstance(batch, list | tuple) else "")
