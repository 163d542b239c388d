"""The checkpoints that an assay's settings name."""

import functools
from typing import TYPE_CHECKING, Literal, overload

from zoo.errors import UserError
from zoo.pretrained.catalogue import folder_of, open_checkpoint
from zoo.pretrained.checkpoint import SPEC
from zoo.pretrained.loading import load
from zoo.pretrained.predictor import Predictor

if TYPE_CHECKING:
    from zoo.pretrained.classifier import Classifier
    from zoo.pretrained.forecaster import Forecaster
    from zoo.pretrained.segmenter import Segmenter

Kind = str | tuple[str, ...]


def hashes(*names: str | None, kind: Kind | None = None) -> dict[str, str]:
    """For ``Assay.checkpoints``. A name of None is passed over, and a model of another kind is refused."""
    kinds = (kind,) if isinstance(kind, str) else kind
    checkpoints = {name: open_checkpoint(name) for name in names if name is not None}
    for name, checkpoint in checkpoints.items():
        if kinds and checkpoint.spec.kind not in kinds:
            raise UserError(
                f"{name} is a {checkpoint.spec.kind} model, where a {kinds[0]} model is needed. "
                "`cytozoo list` shows those that ship."
            )
    return {name: checkpoint.sha256 for name, checkpoint in checkpoints.items()}


@overload
def load_once(name: str, kind: Literal["classification"], device: str = ...) -> "Classifier": ...
@overload
def load_once(name: str, kind: Literal["forecasting"], device: str = ...) -> "Forecaster": ...
@overload
def load_once(name: str, kind: tuple[str, str], device: str = ...) -> "Segmenter": ...
@overload
def load_once(name: str, kind: None = None, device: str = ...) -> Predictor: ...
def load_once(name: str, kind: Kind | None = None, device: str = "cpu") -> Predictor:
    """A worker keeps its models between files, and notices a folder that was retrained."""
    folder = folder_of(name)
    return _load(name, kind, device, (folder / SPEC).read_bytes() if folder else b"")


@functools.lru_cache(maxsize=4)
def _load(name: str, kind: Kind | None, device: str, spec: bytes) -> Predictor:
    """``spec`` holds the hashes of the other files, and is far quicker to read than they are to check."""
    hashes(name, kind=kind)
    return load(name, device=device)
