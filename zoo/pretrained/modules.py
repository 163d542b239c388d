"""A checkpoint's model itself, a task or a scikit-learn pipeline, as opposed to its ONNX graph."""

from collections.abc import Sequence
from types import MethodType
from typing import TYPE_CHECKING, Any, cast

from zoo.pretrained.checkpoint import ESTIMATOR, WEIGHTS, Checkpoint, Spec, damage_error
from zoo.pretrained.runtime import Runtime
from zoo.pretrained.trust import build, load_estimator

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

    from zoo.tasks.base import Task


def load_module(checkpoint: Checkpoint, trust: Sequence[str]) -> "Task | Pipeline":
    """Build the checkpoint's model, and give it its weights."""
    spec = checkpoint.spec
    if spec.task is None:
        return load_estimator(checkpoint.file(ESTIMATOR), trust)
    from safetensors.torch import load_file

    task = build_module(spec, trust)
    try:
        task.load_weights(load_file(checkpoint.file(WEIGHTS)))
    except RuntimeError:
        raise damage_error(checkpoint.folder, "its weights do not fit its architecture") from None
    return task


def build_module(spec: Spec, trust: Sequence[str]) -> "Task":
    """A network's task, in eval mode and with fresh weights."""
    from torch import nn

    from zoo.tasks.base import Task

    assert spec.task is not None
    ends = {"input_shape": spec.input_shape, "n_outputs": spec.n_outputs}
    network = build(without_download(spec.architecture), nn.Module, trust, **ends)
    return build(spec.task, Task, trust, network=network, **ends).eval()


def runtime_of(spec: Spec, module: "Task | Pipeline") -> Runtime:
    """What runs a fitted model itself, rather than its ONNX graph."""
    if spec.task:
        return module.run
    pipeline = cast("Pipeline", module)
    if spec.kind == "regression":
        # A method, since that is how embedder_of finds the pipeline's scaling.
        return MethodType(lambda own, inputs: own.predict(inputs)[:, None], pipeline)
    return pipeline.predict_proba


def without_download(architecture: dict[str, Any]) -> dict[str, Any]:
    """For a network whose weights will be replaced."""
    return architecture | ({"pretrained": False} if "pretrained" in architecture else {})
