"""SHAP and Captum, behind one signature."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from zoo.errors import UserError
from zoo.progress import progress
from zoo.workflows.explaining.question import Question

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


def default_method(question: Question) -> str:
    if question.inputs.ndim == 2:
        return "shap"
    # A detector's choice of boxes has no gradient.
    return "occlusion" if question.predictor.spec.kind == "detection" else "integrated_gradients"


def attribute(question: Question, method: str, seed: int) -> Attributions:
    if method != "shap" and question.predictor.spec.task is None:
        raise UserError(f"method={method} is for networks. Use method=shap.")
    callers = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002, as both libraries draw from the global generator
    try:
        with warnings.catch_warnings(action="ignore"):
            return METHODS[method](question)
    finally:
        np.random.set_state(callers)  # noqa: NPY002


def _shap(question: Question) -> Attributions:
    if question.inputs.ndim != 2:
        raise UserError("method=shap is for tables of features. Use method=gradient_shap.")
    import shap
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

    predictor, inputs = question.predictor, question.inputs
    estimator = predictor.module[-1] if predictor.spec.task is None else None
    if isinstance(estimator, RandomForestClassifier | ExtraTreesClassifier):
        explainer, settings = shap.TreeExplainer(estimator), {}
    else:
        explainer = shap.KernelExplainer(
            lambda rows: predictor.runtime(rows.astype("f4")), question.background
        )
        settings = {"nsamples": 4 * inputs.shape[1] + 256, "l1_reg": False, "silent": True}
    chunks = progress(np.array_split(inputs, min(len(inputs), 20)), "Explaining")
    values = np.concatenate([explainer.shap_values(chunk, **settings) for chunk in chunks])
    return Attributions(
        values[np.arange(len(inputs)), :, question.targets], explainer.expected_value[question.targets]
    )


def _integrated_gradients(question: Question) -> Attributions:
    from captum.attr import IntegratedGradients

    outcomes, start = question.outcome(question.inputs), question.outcome(question.baselines)
    for steps in PATH_STEPS:
        settings = {"n_steps": steps, "internal_batch_size": _batch_size(question)}
        found = Attributions(_captum(IntegratedGradients, question, question.baselines, **settings), start)
        if (found.additivity_error(outcomes) or 0) < ADDITIVITY_TOLERANCE / 2:
            break
    return found


def _gradient_shap(question: Question) -> Attributions:
    from captum.attr import GradientShap

    draws = 64
    chunk = max(1, _batch_size(question) // draws)
    return Attributions(_captum(GradientShap, question, None, chunk, n_samples=draws))


def _occlusion(question: Question) -> Attributions:
    from captum.attr import Occlusion

    channels, *sides = question.inputs.shape[1:]
    window = (channels if sides else 1, *(max(1, side // WINDOWS_PER_SIDE) for side in sides))
    values = _captum(Occlusion, question, question.baselines, sliding_window_shapes=window, strides=window)
    return Attributions(values / np.prod(window))


def _grad_cam(question: Question) -> Attributions:
    if not question.is_image or question.predictor.spec.kind == "detection":
        raise UserError("method=grad_cam is for convolutional networks on images. Leave method out.")
    import torch
    from captum.attr import LayerGradCam

    task, maps = question.predictor.module, []

    def logit(inputs: Any, targets: Any) -> Any:  # a confident probability has no gradient left
        return task.outcome(task(inputs), targets)

    method = LayerGradCam(
        logit if task.kind == "classification" else question.outcome_of_tensors,
        _last_spatial_convolution(question),
    )
    for inputs, targets in zip(question.inputs, question.targets, strict=True):
        coarse = method.attribute(
            torch.tensor(inputs[None]), None, torch.tensor([targets]), relu_attributions=True
        )
        maps.append(
            torch.nn.functional.interpolate(coarse, inputs.shape[1:], mode="bilinear").detach().numpy()
        )
    return Attributions(np.concatenate(maps).repeat(question.inputs.shape[1], axis=1))


def _last_spatial_convolution(question: Question) -> Any:
    import torch

    layers = [layer for layer in question.predictor.module.modules() if isinstance(layer, torch.nn.Conv2d)]
    if not (spatial := [layer for layer in layers if layer.kernel_size != (1, 1)]):
        raise UserError("method=grad_cam needs a convolution, and this network has none. Leave method out.")
    return spatial[-1]


def _captum(
    method: Any, question: Question, baselines: np.ndarray | None, chunk: int | None = None, **settings: Any
) -> np.ndarray:
    """Run a method on a few samples at a time. Without ``baselines`` it draws from the background."""
    import torch

    explainer, chunk, parts = method(question.outcome_of_tensors), chunk or _batch_size(question), []
    for start in progress(range(0, len(question.inputs), chunk), "Explaining"):
        some = slice(start, start + chunk)
        values = explainer.attribute(
            torch.tensor(question.inputs[some]),
            baselines=torch.tensor(question.background if baselines is None else baselines[some]),
            additional_forward_args=torch.tensor(question.targets[some]),
            **settings,
        )
        parts.append(values.detach().numpy())
    return np.concatenate(parts)


def _batch_size(question: Question) -> int:
    return int(np.clip(VALUES_PER_BATCH // question.inputs[0].size, 1, 1024))


METHODS: dict[str, Callable[[Question], Attributions]] = {
    "shap": _shap,
    "integrated_gradients": _integrated_gradients,
    "gradient_shap": _gradient_shap,
    "occlusion": _occlusion,
    "grad_cam": _grad_cam,
}
