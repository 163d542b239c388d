"""A classifier's embedding: what its last linear layer takes, or else its scaled features."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.pretrained.runtime import EMBEDDING, OnnxRuntime, Runtime

if TYPE_CHECKING:
    import onnx

Embedder = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray | None]]
"""From encoded inputs to the model's outputs and its embeddings, if it has any of its own."""


def embedder_of(runtime: Runtime) -> Embedder:
    """``runtime`` is a graph's, or a method of a task or of a scikit-learn pipeline."""
    if isinstance(runtime, OnnxRuntime):
        return _graph_embedder(runtime)
    model: Any = getattr(runtime, "__self__", None)
    if hasattr(model, "run_embedded"):
        return model.run_embedded
    is_scaled = "scale" in getattr(model, "named_steps", ())
    return lambda inputs: (runtime(inputs), model[:-1].transform(inputs) if is_scaled else None)


def _graph_embedder(runtime: OnnxRuntime) -> Embedder:
    if EMBEDDING not in runtime.output_names:
        runtime = OnnxRuntime(_add_embedding_output(runtime.graph))
    if EMBEDDING not in runtime.output_names:
        return lambda inputs: (runtime(inputs), None)
    return lambda inputs: tuple(runtime.run_all(inputs))


def _add_embedding_output(graph: Path | bytes) -> bytes:
    """For a scikit-learn pipeline's graph, and for a network's that was saved without one."""
    import onnx

    model = onnx.load_from_string(graph if isinstance(graph, bytes) else graph.read_bytes())
    if views := _find_embeddings(model.graph):
        model.graph.node.append(onnx.helper.make_node("Mean", views, [EMBEDDING]))
        model.graph.output.append(onnx.helper.make_tensor_value_info(EMBEDDING, onnx.TensorProto.FLOAT, None))
    return model.SerializeToString()


def _find_embeddings(graph: "onnx.GraphProto") -> list[str]:
    """The name of one tensor for each view of an image that the graph averages."""
    if linear := [node for node in graph.node if node.op_type == "Gemm"]:
        return [node.input[0] for node in linear if node.input[1] == linear[-1].input[1]]
    return [
        node.output[0]
        for node in graph.node
        if node.op_type == "Scaler" or node.name.endswith("/standardise/Div")
    ]
