"""ONNX graphs of tasks and scikit-learn pipelines, and the check that every export must pass."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx

from zoo.errors import UserError
from zoo.pretrained.modules import runtime_of
from zoo.pretrained.predictor import Predictor
from zoo.pretrained.runtime import OPSET, OnnxRuntime, Runtime
from zoo.workflows.exporting.instructions import describe_export, summarise_input

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

    from zoo.tasks.base import Task

TOLERANCE = 1e-4
Converter = Callable[[np.ndarray, dict[int, str]], tuple[bytes, Runtime]]
"""From an example and its free axes to a file's content, and what runs that."""


@dataclass(frozen=True)
class Export:
    content: bytes
    free_axes: dict[int, str]
    agreement: dict[str, Any]
    """With the model, on other inputs and shapes than it was traced with."""
    facts: dict[str, Any]


def onnx_graph(predictor: Predictor, embeds: bool = False) -> Export:
    """The graph, with its metadata. If it ``embeds``, a network's embedding is its second output."""
    model, facts = predictor.module, describe_export(predictor)

    def convert(example: np.ndarray, free_axes: dict[int, str]) -> tuple[bytes, Runtime]:
        graph = _trace(model, example, free_axes, embeds) if predictor.spec.task else _convert(model, example)
        content = _serialise(graph, facts)
        return content, OnnxRuntime(content)

    return export_verified(convert, predictor, "ONNX")


def copy_graph(predictor: Predictor, stored: Path) -> Export:
    """A checkpoint's own graph, which was checked against its weights when it was saved."""
    graph, facts = onnx.load(stored), describe_export(predictor)
    del graph.graph.output[1:]  # the embedding
    sizes = graph.graph.input[0].type.tensor_type.shape.dim
    names = {0: "batch"} | predictor.encoder.free_axes
    free_axes = {axis: names[axis] for axis, size in enumerate(sizes) if not size.dim_value}
    content = _serialise(graph, facts)
    difference = verify(OnnxRuntime(content), OnnxRuntime(stored), predictor, free_axes)
    return Export(content, free_axes, {"largest_difference": difference}, facts)


def _serialise(graph: onnx.ModelProto, facts: dict[str, Any]) -> bytes:
    onnx.helper.set_model_props(graph, {key: json.dumps(value) for key, value in facts.items()})
    graph.doc_string = graph.graph.input[0].doc_string = summarise_input(facts)
    return graph.SerializeToString()


def export_verified(convert: Converter, predictor: Predictor, format_name: str) -> Export:
    """Export with a free length or image size if the model allows it, and else with a fixed one."""

    def attempt(free_axes: dict[int, str]) -> Export:
        content, runtime = convert(probe(predictor, 2 if 0 in free_axes else 1), free_axes)
        original = runtime_of(predictor.spec, predictor.module)
        agreement = {"largest_difference": verify(runtime, original, predictor, free_axes)}
        return Export(content, free_axes, agreement, describe_export(predictor))

    batch = {} if predictor.spec.kind == "detection" else {0: "batch"}  # a detector takes images one by one
    if predictor.encoder.free_axes:
        with suppress(Exception):  # exporters raise anything
            return attempt(batch | predictor.encoder.free_axes)
    try:
        return attempt(batch)
    except Exception as error:
        reason = str(error).strip().split("\n")[0]
        raise UserError(f"{predictor.spec.name} cannot be exported to {format_name}: {reason}") from error


def refuse_format(problem: str, remedy: str = "Use format=onnx.") -> UserError:
    return UserError(problem, setting="format", remedy=remedy)


def verify(exported: Runtime, original: Runtime, predictor: Predictor, free_axes: dict[int, str]) -> float:
    """The largest difference between an export and its model, relative where an output exceeds 1."""
    differences = []
    for batch, stretch in ((1, 1), (5, 2)):
        stretches = dict.fromkeys(set(free_axes) - {0}, stretch)
        inputs = probe(predictor, batch if 0 in free_axes else 1, stretches, seed=batch)
        expected = original(inputs)
        differences.append(np.max(np.abs(exported(inputs) - expected) / np.abs(expected).clip(min=1)))
    if not (difference := float(np.max(differences))) <= TOLERANCE:
        raise UserError(
            f"its outputs differ from the model's by {difference:.2g}, which is past {TOLERANCE:g}."
        )
    return difference


def probe(
    predictor: Predictor, batch: int, stretch: dict[int, int] | None = None, seed: int = 0
) -> np.ndarray:
    """Random inputs of the training data's scale."""
    spec, rng = predictor.spec, np.random.default_rng(seed)
    shape = [size * (stretch or {}).get(axis, 1) for axis, size in enumerate([batch, *spec.input_shape])]
    if spec.input_range is None:  # bright blobs, since noise alone leaves a detector nothing to get wrong
        from scipy.ndimage import gaussian_filter

        blobs = gaussian_filter(rng.standard_normal(shape), 5, axes=range(2, len(shape)))
        return (0.8 * (blobs > blobs.std()) + 0.05 * rng.random(shape)).astype(np.float32)
    lowest, highest = np.array(spec.input_range)
    # Near the middle of the range: at its corners a softmax saturates, and hides any difference.
    summary = lowest + (highest - lowest) * rng.uniform(0.2, 0.6, (batch, len(lowest)))
    if len(shape) == 2:
        return summary.astype(np.float32)
    mean, spread = summary.reshape(batch, 2, shape[1], *[1] * (len(shape) - 2)).swapaxes(0, 1)
    return (mean + spread * rng.standard_normal(shape)).astype(np.float32)


def _trace(task: "Task", example: np.ndarray, free_axes: dict[int, str], embeds: bool) -> onnx.ModelProto:
    from zoo.workflows.exporting.tracing import trace_task

    return trace_task(task, example, free_axes, embeds)


def _convert(pipeline: "Pipeline", example: np.ndarray) -> onnx.ModelProto:
    from zoo.workflows.exporting.few_shot_graph import FewShotClassifier, convert_few_shot

    if isinstance(pipeline, FewShotClassifier):
        return convert_few_shot(pipeline, OPSET)
    from zoo.workflows.exporting.estimator_graphs import convert_pipeline

    return convert_pipeline(pipeline, example.shape[1], OPSET)
