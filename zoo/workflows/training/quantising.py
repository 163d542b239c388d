"""Static post-training quantisation of a U-Net's graph to int8, which runs about twice as fast on a CPU."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
from onnxruntime.quantization import QuantType, quantize_static


def quantise_graph(graph: bytes, examples: Iterable[np.ndarray]) -> bytes:
    """``examples`` are batches of inputs. They set the range of each layer's values."""
    model = onnx.load_from_string(graph)
    *_, head = (node.name for node in model.graph.node if node.op_type == "Conv")
    batches = ({"input": batch} for batch in examples)
    logging.disable(logging.WARNING)  # its advice on optimising first, which the export has done
    try:
        with tempfile.TemporaryDirectory() as folder:
            quantize_static(
                model,
                path := Path(folder, "int8.onnx"),
                SimpleNamespace(get_next=lambda: next(batches, None)),
                op_types_to_quantize=["Conv", "Add", "Relu", "Resize"],
                nodes_to_exclude=[head],  # logits and flows would share one coarse scale
                per_channel=True,
                activation_type=QuantType.QUInt8,
                reduce_range=True,  # weights of 7 bits: with 8, sums overflow on processors without VNNI
            )
            return path.read_bytes()
    finally:
        logging.disable(logging.NOTSET)
