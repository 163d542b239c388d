"""``zoo.load``."""

import shutil
from collections.abc import Sequence
from importlib import import_module

from zoo.errors import UserError
from zoo.io.files import PathLike
from zoo.pretrained.catalogue import open_checkpoint
from zoo.pretrained.checkpoint import damaged
from zoo.pretrained.predictor import Predictor
from zoo.pretrained.runtime import onnx_runtime
from zoo.pretrained.trust import build
from zoo.processing.encoders.base import Encoder

PREDICTORS = {
    "classification": ("classifier", "Classifier"),
    "forecasting": ("forecaster", "Forecaster"),
    "segmentation": ("segmenter", "Segmenter"),
    "detection": ("detector", "Detector"),
}
PREDICTORS_BY_ENCODER = {
    "WellEncoder": ("well_segmenter", "WellSegmenter"),
    "ChannelEncoder": ("channel_segmenter", "ChannelSegmenter"),
}


def load(source: PathLike, *, device: str = "auto", trust: str | Sequence[str] | None = None) -> Predictor:
    """Open a checkpoint by its name or folder.

    It runs on ONNX Runtime on the ``device`` "cpu", and on torch on any other; "auto" takes an NVIDIA GPU
    if there is one. ``trust`` names the modules outside cytozoo whose classes the checkpoint may build.
    """
    checkpoint = open_checkpoint(source)
    spec = checkpoint.spec
    if spec.kind not in PREDICTORS:
        raise damaged(checkpoint.folder, f"'{spec.kind}' is no kind of model")
    trusted = [trust] if isinstance(trust, str) else list(trust or ())
    encoder = build(spec.preprocessing, Encoder, trusted)
    predictor = predictor_class(spec.kind, encoder)(spec, encoder, checkpoint=checkpoint, trust=trusted)
    device = "cpu" if spec.task is None else resolve_device(device)
    if device == "cpu" and checkpoint.graph:
        predictor.runtime = onnx_runtime(checkpoint.graph)
    elif spec.task is None:
        predictor.runtime = predictor.module.predict_proba
    else:
        try:
            predictor.runtime = predictor.build_module().to(device).run
        except (RuntimeError, AssertionError) as error:
            raise UserError(
                f"device={device} cannot be used: {str(error).splitlines()[0]}", setting="device"
            ) from None
    return predictor


def predictor_class(kind: str, encoder: Encoder) -> type[Predictor]:
    special = (PREDICTORS_BY_ENCODER.get(parent.__name__) for parent in type(encoder).__mro__)
    module, name = next(filter(None, special), PREDICTORS[kind])
    return getattr(import_module(f"zoo.pretrained.{module}"), name)


def resolve_device(device: str) -> str:
    """What "auto" stands for on this machine. Any other ``device`` stays as it is."""
    if device != "auto":
        return device
    if shutil.which("nvidia-smi") is None:  # spares a laptop the import of torch
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"
