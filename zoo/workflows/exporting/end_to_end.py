"""An ONNX graph from raw pixels to the result of ``predict``, checked against ``predict``."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from zoo.errors import UserError
from zoo.pretrained.runtime import onnx_runtime
from zoo.processing.encoders.channel import ChannelEncoder
from zoo.processing.encoders.images import ImageEncoder
from zoo.processing.encoders.planes import PlaneEncoder
from zoo.workflows.exporting.graphs import TOLERANCE, probe, trace_module
from zoo.workflows.exporting.pipelines import CellPipeline, ChannelPipeline, FieldPipeline

PIPELINES: dict[tuple[str, type], type] = {
    ("classification", ImageEncoder): CellPipeline,
    ("segmentation", PlaneEncoder): FieldPipeline,
    ("segmentation", ChannelEncoder): ChannelPipeline,
}
LEAST_IOU = 0.8


@dataclass(frozen=True)
class EndToEndGraph:
    content: bytes
    free_axes: dict[int, str]
    test_input: np.ndarray
    test_output: np.ndarray
    agreement: dict[str, float | None]
    """With ``predict``, on ``test_input``. None where neither finds an object in it."""


def export_end_to_end(predictor: Any) -> EndToEndGraph:
    """The graph of a predictor of images. It is refused unless it agrees with ``predict``."""
    name = predictor.spec.name
    if (pipeline := PIPELINES.get((predictor.spec.kind, type(predictor.encoder)))) is None:
        raise UserError(
            f"A bioimage.io package cannot hold all that {name} does from a raw image to its result, so it "
            "would disagree with predict. Use format=onnx, which gives the network alone."
        )
    is_classifier = pipeline is CellPipeline
    free_axes = {} if is_classifier else predictor.encoder.free_axes
    traced, tested = (
        _draw_cell(predictor, seed) if is_classifier else _draw_field(predictor, seed) for seed in (0, 1)
    )
    content = trace_module(pipeline(predictor), traced, free_axes, free_axes).SerializeToString()
    output = onnx_runtime(content)(tested)
    agreement: dict[str, float | None]
    if is_classifier:
        difference = float(np.abs(output - predictor.module.run(predictor.encoder(tested))).max())
        agreement, agrees = {"largest_difference": difference}, difference <= TOLERANCE
    else:
        own, theirs = predictor.predict(tested[0, 0]) > 0, output[0, 0] > 0
        iou = float((own & theirs).sum() / union) if (union := (own | theirs).sum()) else None
        agreement, agrees = {"foreground_iou": iou}, iou is None or iou >= LEAST_IOU
    if not agrees:
        raise UserError(f"The package of {name} disagrees with predict ({agreement}). Use format=onnx.")
    return EndToEndGraph(content, free_axes, tested, output, agreement)


def _draw_cell(predictor: Any, seed: int) -> np.ndarray:
    size = predictor.encoder.field_px[::-1]
    return np.stack([cv2.resize(plane, size) for plane in probe(predictor, 1, seed=seed)[0]])[None]


def _draw_field(predictor: Any, seed: int) -> np.ndarray:
    """Noisy discs of the size that the model knows. Each seed gives another shape of image."""
    encoder, rng = predictor.encoder, np.random.default_rng(seed)
    radius = max(4, round(encoder.object_px / 2))
    rows, columns, pitch = 2 + seed, 2 + 2 * seed, max(4 * radius, 32)
    discs = np.zeros((rows * pitch, columns * pitch), np.float32)
    for place in np.ndindex(columns, rows):
        centre = (np.add(place, 0.5) * pitch + rng.uniform(-0.5, 0.5, 2) * radius).astype(int)
        cv2.circle(discs, centre.tolist(), radius, (rng.uniform(300, 500),), -1)
    sign = -1 if encoder.dark_objects or isinstance(encoder, ChannelEncoder) else 1
    image = rng.normal(1000 + sign * cv2.GaussianBlur(discs, (0, 0), 1), 10)
    return image.astype(np.float32)[None, None]
