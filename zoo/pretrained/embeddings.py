"""A model's embedding: what its last linear layer takes, or else its scaled features."""

from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.pretrained.predictor import E, Predictor, summarise_inputs
from zoo.pretrained.runtime import EMBEDDING, OnnxRuntime, Runtime
from zoo.processing.appearance import describe_appearance
from zoo.processing.samples import Inputs, Samples
from zoo.stats.novelty import NoveltyDetector

if TYPE_CHECKING:
    import onnx

NOVELTY, APPEARANCE = "novelty", "appearance"
"""The thresholds that hold a ``NoveltyDetector``: of the embedding, and of ``describe_appearance``."""
Embedder = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray | None]]
"""From encoded inputs to the model's outputs and its embeddings, if it has any of its own."""


class EmbeddingPredictor(Predictor[E]):
    """A model that gives one verdict for each sample."""

    def embed(self, data: Any) -> np.ndarray:
        """Describe each sample by a vector: what the network's last linear layer takes.

        A model without such a layer, such as a scikit-learn one, gives its scaled features.

        Args:
            data: What ``predict`` takes.

        Returns:
            float32 (samples, dimensions), in the order of ``predict``. A sample that cannot be used has NaN.

        Examples:
            >>> vectors = zoo.load("morphology_cnn.jurkat").embed(np.full((8, 2, 40, 40), 600))
        """
        return self.embed_samples(self.encoder.accept(data))

    def embed_samples(self, samples: Samples) -> np.ndarray:
        """``embed``, for samples that have been read."""
        samples = self.encoder.apply_context(samples)
        usable = samples.usable
        found = [self.run_embedded(batch)[1] for _, batch in self.encode_batches(samples.take(usable).inputs)]
        if not found:  # a blank sample gives the width
            found = [self.run_embedded(np.zeros((1, *self.spec.input_shape), np.float32))[1][:0]]
        embeddings = np.full((len(samples), found[0].shape[1]), np.nan, np.float32)
        embeddings[usable] = np.concatenate(found)
        return embeddings

    def run_embedded(self, encoded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outputs and the embeddings of a batch of encoded inputs, in one pass."""
        outputs, embeddings = self._embedder(self.runtime)(encoded)
        if embeddings is None:
            lowest, highest = np.array(self.spec.input_range or [[0], [1]])
            embeddings = (summarise_inputs(encoded) - lowest) / np.where(
                highest > lowest, highest - lowest, 1
            )
        return outputs, embeddings

    @cached_property
    def _embedder(self) -> Callable[[Runtime], Embedder]:
        return cache(embedder_of)

    def outputs(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """Where the checkpoint knows which embeddings are ordinary, these decide what is out of range."""
        stored = self.spec.thresholds
        if NOVELTY not in stored:
            return super().outputs(inputs)
        detectors = {
            name: NoveltyDetector.from_json(stored[name]) for name in stored.keys() & {NOVELTY, APPEARANCE}
        }
        outputs, outside = np.empty((len(inputs), self.spec.n_outputs)), np.empty(len(inputs), bool)
        for batch, encoded in self.encode_batches(inputs):
            outputs[batch], embeddings = self.run_embedded(encoded)
            outside[batch] = detectors[NOVELTY].flag(embeddings)
            if APPEARANCE in detectors:
                outside[batch] |= detectors[APPEARANCE].flag(describe_appearance(encoded))
        return outputs, outside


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
