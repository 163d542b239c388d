"""ONNX graphs of tasks and scikit-learn pipelines, and the check that every export must pass."""

import io
import json
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import torch

from zoo.errors import UserError
from zoo.pretrained.predictor import Predictor
from zoo.pretrained.runtime import Runtime, onnx_runtime

OPSET = 18
TOLERANCE = 1e-4


class Inference(torch.nn.Module):
    """A task as it is exported."""

    def __init__(self, task: Any) -> None:
        super().__init__()
        self.task = task

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.task.infer(inputs)


def onnx_graph(model: Any, predictor: Predictor) -> tuple[bytes, float]:
    """The graph with its metadata, and its largest difference from ``model`` on shapes it was not traced with."""

    def attempt(free_axes: dict[int, str]) -> tuple[bytes, float]:
        example = probe(predictor, 2)
        graph = _trace(model, example, free_axes) if predictor.spec.task else _convert(model, example)
        onnx.helper.set_model_props(
            graph, {key: json.dumps(value) for key, value in metadata(predictor).items()}
        )
        content = graph.SerializeToString()
        return content, verify(onnx_runtime(content), model, predictor, free_axes)

    return with_free_axes(attempt, predictor, "ONNX")


def with_free_axes(attempt: Callable[[dict[int, str]], Any], predictor: Predictor, format_name: str) -> Any:
    """Export with a free length or image size if the model allows it, and with a free batch size at least."""
    for free_axes in filter(None, [predictor.encoder.free_axes]):
        try:
            return attempt(free_axes)
        except Exception:  # exporters raise anything
            break
    try:
        return attempt({})
    except Exception as error:
        reason = str(error).strip().split("\n")[0]
        raise UserError(f"{predictor.spec.name} cannot be exported to {format_name}: {reason}") from error


def verify(exported: Runtime, model: Any, predictor: Predictor, free_axes: dict[int, str]) -> float:
    """The largest difference between an export and its model, relative where an output exceeds 1."""
    original = model.run if predictor.spec.task else model.predict_proba
    difference = 0.0
    for batch, stretch in ((1, 1), (5, 2)):
        inputs = probe(predictor, batch, dict.fromkeys(free_axes, stretch))
        expected = original(inputs)
        difference = np.max(
            [difference, np.max(np.abs(exported(inputs) - expected) / np.abs(expected).clip(min=1))]
        )
    if not difference <= TOLERANCE:
        raise UserError(
            f"its outputs differ from the model's by {difference:.2g}, which is past {TOLERANCE:g}."
        )
    return float(difference)


def probe(predictor: Predictor, batch: int, stretch: dict[int, int] | None = None) -> np.ndarray:
    """Random inputs of the training data's scale."""
    spec, rng = predictor.spec, np.random.default_rng(batch)
    shape = [size * (stretch or {}).get(axis, 1) for axis, size in enumerate([batch, *spec.input_shape])]
    if spec.input_range is None:
        return rng.random(shape, np.float32)
    summary = rng.uniform(*spec.input_range, (batch, len(spec.input_range[0])))
    if len(shape) == 2:
        return summary.astype(np.float32)
    mean, spread = summary.reshape(batch, 2, shape[1], *[1] * (len(shape) - 2)).swapaxes(0, 1)
    return (mean + spread * rng.standard_normal(shape)).astype(np.float32)


def metadata(predictor: Predictor) -> dict[str, Any]:
    """What someone without cytozoo needs in order to use an export."""
    spec = predictor.spec
    return {
        "name": spec.name,
        "kind": spec.kind,
        "classes": spec.classes,
        "channels": predictor.encoder.channels,
        "units": spec.units,
        "input_shape": spec.input_shape,
        "steps": predictor.encoder.steps(),
        "preprocessing": spec.preprocessing,
        "thresholds": spec.thresholds,
        "simulated": spec.training.get("simulated", False),
    }


def _trace(task: Any, example: np.ndarray, free_axes: dict[int, str]) -> onnx.ModelProto:
    axes = {0: "batch", **free_axes}
    keeps_axes = task.run(example).ndim == example.ndim
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            Inference(task).eval(),
            (torch.from_numpy(example),),
            content := io.BytesIO(),  # type: ignore[arg-type]
            input_names=["input"],
            output_names=["output"],
            dynamic_axes={"input": axes, "output": axes if keeps_axes else {0: "batch"}},
            opset_version=OPSET,
            dynamo=False,  # the newer exporter fails on recurrent layers
        )
    return onnx.load_from_string(content.getvalue())


def _convert(pipeline: Any, example: np.ndarray) -> onnx.ModelProto:
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType

    with warnings.catch_warnings(action="ignore"):
        graph = convert_sklearn(
            pipeline,
            "cytozoo",
            [("input", FloatTensorType([None, example.shape[1]]))],
            final_types=[("label", None), ("output", None)],
            options={id(pipeline[-1]): {"zipmap": False}},
            target_opset={"": OPSET, "ai.onnx.ml": 3},
        )
    del graph.graph.output[0]  # probabilities alone, as from a network
    return graph
