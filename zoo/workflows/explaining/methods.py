"""SHAP and Captum, behind one signature."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from zoo.errors import UserError
from zoo.progress import progress
from zoo.workflows.explaining.target import AttributionTarget

VALUES_PER_BATCH = 400_000
ADDITIVITY_TOLERANCE = 0.05
PATH_STEPS = (32, 128, 512)
WINDOWS_PER_SIDE = 8


@dataclass(frozen=True)
class Attributions:
    values: np.ndarray
    """In the shape of the inputs."""
    start: np.ndarray | None = None
    """Where the method promises that they add up: the outcome from which they lead to each sample's."""

    def additivity_error(self, outcomes: np.ndarray) -> float | None:
        """By how much the sums miss, as a share of what they should add up to."""
        if self.start is None:
            return None
        sums, due = self.values.reshape(len(outcomes), -1).sum(axis=1), outcomes - self.start
        return float(np.abs(sums - due).mean() / max(np.abs(due).mean(), 1e-6))


def default_method(target: AttributionTarget) -> str:
    if target.inputs.ndim == 2:
        return "shap"
    # A detector's choice of boxes has no gradient.
    return "occlusion" if target.predictor.spec.kind == "detection" else "integrated_gradients"


def attribute(target: AttributionTarget, method: str, seed: int) -> Attributions:
    if method != "shap" and target.predictor.spec.task is None:
        raise UserError(f"method={method} is for networks. Use method=shap.")
    _, explain = METHODS[method]
    callers = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002, as both libraries draw from the global generator
    try:
        with warnings.catch_warnings(action="ignore"):
            return explain(target)
    finally:
        np.random.set_state(callers)  # noqa: NPY002


def _shap(target: AttributionTarget) -> Attributions:
    if target.inputs.ndim != 2:
        raise UserError("method=shap is for tables of features. Use method=gradient_shap.")
    import shap
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor
    from sklearn.pipeline import Pipeline

    predictor, inputs = target.predictor, target.inputs
    estimator = model[-1] if isinstance(model := predictor.spec.task or predictor.module, Pipeline) else None
    if isinstance(estimator, RandomForestClassifier | ExtraTreesClassifier | RandomForestRegressor):
        explainer, settings = shap.TreeExplainer(estimator), {}
    else:
        explainer = shap.KernelExplainer(lambda rows: predictor.runtime(rows.astype("f4")), target.background)
        settings = {"nsamples": 4 * inputs.shape[1] + 256, "l1_reg": False, "silent": True}
    chunks = progress(np.array_split(inputs, min(len(inputs), 20)), "Explaining")
    values = np.concatenate([explainer.shap_values(chunk, **settings) for chunk in chunks])
    own = np.atleast_3d(values)[np.arange(len(inputs)), :, target.classes]
    return Attributions(own, np.atleast_1d(explainer.expected_value)[target.classes])


def _integrated_gradients(target: AttributionTarget) -> Attributions:
    from captum.attr import IntegratedGradients

    outcomes, start = target.outcome(target.inputs), target.outcome(target.baselines)
    for steps in PATH_STEPS:
        settings = {"n_steps": steps, "internal_batch_size": _batch_size(target)}
        found = Attributions(_captum(IntegratedGradients, target, target.baselines, **settings), start)
        if (found.additivity_error(outcomes) or 0) < ADDITIVITY_TOLERANCE / 2:
            break
    return found


def _gradient_shap(target: AttributionTarget) -> Attributions:
    from captum.attr import GradientShap

    return Attributions(_captum(GradientShap, target, None, n_samples=64))


def _occlusion(target: AttributionTarget) -> Attributions:
    from captum.attr import Occlusion

    channels, *sides = target.inputs.shape[1:]
    window = (channels if sides else 1, *(max(1, side // WINDOWS_PER_SIDE) for side in sides))
    values = _captum(Occlusion, target, target.baselines, sliding_window_shapes=window, strides=window)
    return Attributions(values / np.prod(window))


def _grad_cam(target: AttributionTarget) -> Attributions:
    if not target.is_image or target.predictor.spec.kind == "detection":
        raise UserError("method=grad_cam is for convolutional networks on images. Leave method out.")
    import torch
    from captum.attr import LayerGradCam

    task, maps = target.task, []

    def logit(inputs: Any, targets: Any) -> Any:  # a confident probability has no gradient left
        return task.outcome(task(inputs), targets)

    layers = [layer for layer in task.modules() if isinstance(layer, torch.nn.Conv2d)]
    if not (spatial := [layer for layer in layers if layer.kernel_size != (1, 1)]):
        raise UserError("method=grad_cam needs a convolution, and this network has none. Leave method out.")
    method = LayerGradCam(logit if task.kind == "classification" else target.outcome_of_tensors, spatial[-1])
    for image, own in zip(torch.tensor(target.inputs), torch.tensor(target.classes), strict=True):
        coarse = method.attribute(image[None], None, own[None], relu_attributions=True)
        maps.append(torch.nn.functional.interpolate(coarse.detach(), image.shape[1:], mode="bilinear"))
    return Attributions(np.concatenate(maps).repeat(target.inputs.shape[1], axis=1))


def _captum(
    method: Any, target: AttributionTarget, baselines: np.ndarray | None, **settings: Any
) -> np.ndarray:
    """Run a method on a few samples at a time. Without ``baselines`` it draws from the background."""
    import torch

    explainer, parts = method(target.outcome_of_tensors), []
    chunk = max(1, _batch_size(target) // settings.get("n_samples", 1))
    for start in progress(range(0, len(target.inputs), chunk), "Explaining"):
        some = slice(start, start + chunk)
        values = explainer.attribute(
            torch.tensor(target.inputs[some]),
            baselines=torch.tensor(target.background if baselines is None else baselines[some]),
            additional_forward_args=torch.tensor(target.classes[some]),
            **settings,
        )
        parts.append(values.detach().numpy())
    return np.concatenate(parts)


def _batch_size(target: AttributionTarget) -> int:
    return int(np.clip(VALUES_PER_BATCH // target.inputs[0].size, 1, 1024))


METHODS: dict[str, tuple[str, Callable[[AttributionTarget], Attributions]]] = {
    "shap": ("SHAP", _shap),
    "integrated_gradients": ("Integrated gradients", _integrated_gradients),
    "gradient_shap": ("GradientShap", _gradient_shap),
    "occlusion": ("Occlusion", _occlusion),
    "grad_cam": ("Grad-CAM", _grad_cam),
}
