"""ONNX graphs of scikit-learn pipelines."""

import warnings
from typing import Any

import numpy as np
import onnx
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType
from sklearn.base import is_regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from zoo.models.tails import AsinhScaler


def convert_pipeline(pipeline: Pipeline, n_features: int, opset: int) -> onnx.ModelProto:
    """Its one output is that of a network: the classes' probabilities, or a column of numbers."""
    last = pipeline[-1]
    if isinstance(last, TransformedTargetRegressor):  # which the converter does not know
        graph = convert_pipeline(
            Pipeline([*pipeline.steps[:-1], ("model", last.regressor_)]), n_features, opset
        )
        return _rescale_output(graph, last.transformer_.scale_, last.transformer_.mean_)
    labels = [] if is_regressor(last) else [("label", None)]
    with warnings.catch_warnings(action="ignore"):
        graph = convert_sklearn(
            pipeline,
            "cytozoo",
            [("input", FloatTensorType([None, n_features]))],
            final_types=[*labels, ("output", None)],
            options={id(last): {"zipmap": False}} if labels else None,
            target_opset={"": opset, "ai.onnx.ml": 3},
            custom_conversion_functions={AsinhScaler: _convert_tails},
            custom_shape_calculators={AsinhScaler: _keep_shape},
        )
    del graph.graph.output[: len(labels)]
    return graph


def _rescale_output(model: onnx.ModelProto, scale: np.ndarray, mean: np.ndarray) -> onnx.ModelProto:
    graph = model.graph
    for node in graph.node:
        node.output[:] = ["standardised" if name == "output" else name for name in node.output]
    constants = {"label_scale": scale, "label_mean": mean}
    graph.initializer.extend(
        onnx.numpy_helper.from_array(own.astype("f4"), name) for name, own in constants.items()
    )
    graph.node.append(onnx.helper.make_node("Mul", ["standardised", "label_scale"], ["centred"]))
    graph.node.append(onnx.helper.make_node("Add", ["centred", "label_mean"], ["output"]))
    return model


def _convert_tails(scope: Any, operator: Any, container: Any) -> None:
    cofactors, ratios = map(scope.get_unique_variable_name, ("cofactors", "ratios"))
    values = operator.raw_operator.cofactors_
    container.add_initializer(cofactors, onnx.TensorProto.FLOAT, values.shape, values)
    container.add_node("Div", [*operator.input_full_names, cofactors], ratios, op_version=14)
    container.add_node("Asinh", ratios, operator.output_full_names, op_version=9)


def _keep_shape(operator: Any) -> None:
    operator.outputs[0].type = operator.inputs[0].type
