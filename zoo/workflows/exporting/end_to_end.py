"""An ONNX graph from raw pixels to the result of ``predict``, checked against ``predict``."""

from dataclasses import dataclass

import numpy as np

from zoo.errors import UserError
from zoo.pretrained.predictor import Predictor
from zoo.pretrained.runtime import onnx_runtime
from zoo.processing.encoders.base import Encoder
from zoo.processing.encoders.channel import ChannelEncoder
from zoo.processing.encoders.images import ImageEncoder
from zoo.processing.encoders.planes import PlaneEncoder
from zoo.workflows.exporting.graphs import trace_module
from zoo.workflows.exporting.pipelines import CellPipeline, ChannelPipeline, FieldPipeline, Pipeline

PIPELINES: dict[tuple[str, type[Encoder]], type[Pipeline]] = {
    ("classification", ImageEncoder): CellPipeline,
    ("segmentation", PlaneEncoder): FieldPipeline,
    ("segmentation", ChannelEncoder): ChannelPipeline,
}
"""By the exact class, since a pipeline restates what that class does, and a subclass may do otherwise."""


@dataclass(frozen=True)
class EndToEndGraph:
    content: bytes
    free_axes: dict[int, str]
    test_input: np.ndarray
    test_output: np.ndarray
    agreement: dict[str, float | None]
    """With ``predict``, on ``test_input``. None where neither finds an object in it."""


def export_end_to_end(predictor: Predictor) -> EndToEndGraph:
    """The graph of a predictor of images. It is refused unless it agrees with ``predict``."""
    name = predictor.spec.name
    if (pipeline_class := PIPELINES.get((predictor.spec.kind, type(predictor.encoder)))) is None:
        raise UserError(
            f"A bioimage.io package cannot hold all that {name} does from a raw image to its result, so it "
            "would disagree with predict. Use format=onnx, which gives the network alone."
        )
    pipeline = pipeline_class(predictor)
    axes, traced, tested = pipeline.free_axes, pipeline.draw_test_input(0), pipeline.draw_test_input(1)
    content = trace_module(pipeline, traced, axes, axes).SerializeToString()
    output = onnx_runtime(content)(tested)
    agreement, agrees = pipeline.compare(tested, output)
    if not agrees:
        raise UserError(f"The package of {name} disagrees with predict ({agreement}). Use format=onnx.")
    return EndToEndGraph(content, axes, tested, output, agreement)
