"""ONNX graphs of torch modules."""

import io
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
import torch

from zoo.pretrained.runtime import EMBEDDING, OPSET

if TYPE_CHECKING:
    from zoo.tasks.base import Task


class Inference(torch.nn.Module):
    """A task as it is exported."""

    def __init__(self, task: "Task") -> None:
        super().__init__()
        self.task = task

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.task.infer(inputs)


class Embedding(Inference):
    """A classifier as its checkpoint stores it."""

    def forward(self, inputs: torch.Tensor) -> Any:
        return self.task.infer_embedded(inputs)


def trace_module(
    module: torch.nn.Module,
    example: np.ndarray,
    input_axes: dict[int, str],
    output_axes: dict[int, str],
) -> onnx.ModelProto:
    """The graph of ``module`` on ``example``, with the given axes of its input and output left free."""
    outputs = {"output": output_axes} | ({EMBEDDING: {0: "batch"}} if isinstance(module, Embedding) else {})
    torch.onnx.register_custom_op_symbolic("aten::asinh", _asinh, OPSET)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            (torch.from_numpy(example),),
            content := io.BytesIO(),  # type: ignore[arg-type]
            input_names=["input"],
            output_names=list(outputs),
            dynamic_axes={"input": input_axes, **outputs},
            opset_version=OPSET,
            dynamo=False,  # the newer exporter fails on recurrent layers
        )
    return onnx.load_from_string(content.getvalue())


def trace_task(task: "Task", example: np.ndarray, free_axes: dict[int, str], embeds: bool) -> onnx.ModelProto:
    keeps_axes = task.run(example).ndim == example.ndim
    module = Embedding(task) if embeds and task.run_embedded(example)[1] is not None else Inference(task)
    return trace_module(module, example, free_axes, free_axes if keeps_axes else {0: "batch"})


def _asinh(graph: Any, x: Any) -> Any:
    """The exporter lacks it, and ONNX Runtime's own is slower than these steps."""
    one = graph.op("Constant", value_t=torch.tensor(1.0))
    root = graph.op("Sqrt", graph.op("Add", graph.op("Mul", x, x), one))
    return graph.op("Mul", graph.op("Sign", x), graph.op("Log", graph.op("Add", graph.op("Abs", x), root)))
