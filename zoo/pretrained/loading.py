"""``zoo.load``."""

import shutil
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Literal, overload

from zoo.io.files import PathLike
from zoo.pretrained.catalogue import open_checkpoint
from zoo.pretrained.checkpoint import KINDS, damage_error
from zoo.pretrained.foundation import fetch_weights, is_backbone, is_foundation_model
from zoo.pretrained.modules import load_module, runtime_of
from zoo.pretrained.predictor import Predictor
from zoo.pretrained.runtime import OnnxRuntime, Runtime, device_error
from zoo.pretrained.trust import build
from zoo.processing.encoders.base import Encoder

if TYPE_CHECKING:
    from zoo.pretrained.backbone import Backbone
    from zoo.pretrained.prompt_segmenter import PromptSegmenter

Trust = str | Sequence[str] | None
PREDICTORS = {
    "classification": ("classifier", "Classifier"),
    "regression": ("regressor", "Regressor"),
    "forecasting": ("forecaster", "Forecaster"),
    "segmentation": ("segmenter", "Segmenter"),
    "detection": ("detector", "Detector"),
    "well_segmentation": ("well_segmenter", "WellSegmenter"),
    "channel_segmentation": ("channel_segmenter", "ChannelSegmenter"),
}
"""By ``Encoder.predictor_kind``. Each is imported only when a checkpoint needs it."""


@overload
def load(source: Literal["sam2.tiny"], *, device: str = ...) -> "PromptSegmenter": ...  # type: ignore[overload-overlap]
@overload
def load(source: PathLike, *, device: str = ..., trust: Trust = ...) -> Predictor: ...
def load(
    source: PathLike, *, device: str = "auto", trust: Trust = None
) -> "Predictor | PromptSegmenter | Backbone":
    """Open a checkpoint by its name or folder.

    Args:
        source: A name from ``list_models``, a checkpoint's folder, or the output folder of ``train``.
            "sam2.tiny" and "timm/NAME" are downloaded the first time.
        device: "cpu" runs on ONNX Runtime, and any other on torch. "auto" takes an NVIDIA GPU if present.
        trust: The modules outside cytozoo whose classes the checkpoint may build.

    Returns:
        A ``Classifier``, ``Regressor``, ``Segmenter``, ``Forecaster``, ``PromptSegmenter`` or ``Backbone``.

    Examples:
        >>> model = zoo.load("unet.nuclei", device="cpu")
    """
    if is_foundation_model(source):
        return load_foundation_model(source, device)
    if is_backbone(source):
        from zoo.pretrained.backbone import Backbone

        return Backbone(source, resolve_device(device))
    return load_checkpoint(source, device=device, trust=trust)


def load_foundation_model(source: PathLike, device: str) -> "PromptSegmenter":
    weights = fetch_weights(source)  # which may fail, so before the slow import
    from zoo.pretrained.prompt_segmenter import PromptSegmenter

    return PromptSegmenter(weights, resolve_device(device))


def load_checkpoint(source: PathLike, *, device: str = "auto", trust: Trust = None) -> Predictor:
    """As ``load``, for whatever cannot give a prompt. It refuses a foundation model."""
    checkpoint = open_checkpoint(source)
    spec = checkpoint.spec
    if spec.kind not in KINDS:
        raise damage_error(checkpoint.folder, f"'{spec.kind}' is no kind of model")
    trusted = [trust] if isinstance(trust, str) else list(trust or ())
    encoder = build(spec.preprocessing, Encoder, trusted)
    device = "cpu" if spec.task is None else resolve_device(device)
    module = None
    if device == "cpu" and checkpoint.graph:
        runtime: Runtime = OnnxRuntime(checkpoint.graph)
    elif spec.task is None:
        module = load_module(checkpoint, trusted)
        runtime = runtime_of(spec, module)
    else:
        try:  # on a copy of its own, so that ``module`` stays on the CPU and is the user's to change
            runtime = load_module(checkpoint, trusted).to(device).run
        except (RuntimeError, AssertionError) as error:
            raise device_error(device, error) from None
    return predictor_class(spec.kind, encoder)(spec, encoder, runtime, module, checkpoint, trusted)


def predictor_class(kind: str, encoder: Encoder) -> type[Predictor]:
    module, name = PREDICTORS[encoder.predictor_kind(kind)]
    return getattr(import_module(f"zoo.pretrained.{module}"), name)


def resolve_device(device: str) -> str:
    """What "auto" stands for on this machine. Any other ``device`` stays as it is."""
    if device != "auto":
        return device
    if shutil.which("nvidia-smi") is None:  # spares a laptop the import of torch
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"
