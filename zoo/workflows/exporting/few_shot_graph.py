"""The ONNX graph of a few-shot classifier."""

import numpy as np
import onnx
import onnx.parser

from zoo.models.few_shot import FewShotClassifier
from zoo.pretrained.runtime import EMBEDDING

GRAPH = """
<ir_version: 8, opset_import: ["" : {opset}]>
cytozoo (float[batch, {width}] input)
=> (float[batch, {classes}] output, float[batch, {width}] {embedding}) {{
    centred = Sub(input, mean)
    standardised = Mul(centred, gain)
    {embedding} = Tanh(standardised)
    squares = Mul({embedding}, {embedding})
    own = MatMul(squares, squared_metric)
    shared = MatMul({embedding}, landmarks)
    partly = Sub(shared, own)
    exponents = Sub(partly, landmark_norms)
    nearness = Exp(exponents)
    kernel = MatMul(nearness, dual_coef)
    linear = MatMul({embedding}, coef)
    logits = Sum(linear, intercept, kernel)
    output = Softmax(logits)
}}
"""


def convert_few_shot(model: FewShotClassifier, opset: int) -> onnx.ModelProto:
    _, width, classes = model.coef_.shape
    graph = onnx.parser.parse_model(
        GRAPH.format(opset=opset, width=width, classes=classes, embedding=EMBEDDING)
    )
    constants = {
        "mean": model.mean_,
        "gain": model.gain_,
        "squared_metric": model.metric_[:, None] ** 2,
        "landmarks": 2 * (model.landmarks_ * model.metric_).T,
        "landmark_norms": (model.landmarks_**2).sum(axis=1),
        "dual_coef": model.dual_coef_,
        "coef": model.coef_.sum(axis=0),
        "intercept": model.intercept_.sum(axis=0),
    }
    graph.graph.initializer.extend(
        onnx.numpy_helper.from_array(values.astype(np.float32), name) for name, values in constants.items()
    )
    return graph
