"""``refine=``, by which an image assay has its outlines redrawn before they are measured."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from zoo.assays.base import path_setting
from zoo.errors import UserError
from zoo.io.files import sha256
from zoo.pretrained.foundation import SAM, fetch_weights, is_foundation_model
from zoo.pretrained.loading import load_foundation_model

if TYPE_CHECKING:
    from zoo.pretrained.prompt_segmenter import PromptSegmenter


class RefiningSettings(Protocol):
    @property
    def refine(self) -> str | None: ...
    @property
    def device(self) -> str: ...


def refine_setting() -> Any:
    return path_setting(None, f"{SAM.name} or its folder, to redraw each outline from its box; slow")


def hash_refiner(settings: RefiningSettings) -> dict[str, str]:
    """For ``Assay.checkpoints``, so the download comes before any worker starts."""
    return {settings.refine: _hash_weights(*_find_weights(settings.refine))} if settings.refine else {}


def refine_outlines(
    labels: np.ndarray, image: np.ndarray, settings: RefiningSettings, level_set: np.ndarray | None = None
) -> np.ndarray:
    """``refine_labels`` for a plane or each of a stack's, if the settings ask for it."""
    if not settings.refine or not labels.any():
        return labels
    if labels.ndim == 3:
        levels = [None] * len(labels) if level_set is None else level_set
        planes = zip(labels, image, levels, strict=True)
        return np.stack([refine_outlines(own, plane, settings, level) for own, plane, level in planes])
    from zoo.processing.instances.refinement import refine_labels

    model = _load_refiner(*_find_weights(settings.refine), settings.device)
    return refine_labels(labels, image, model.outline_close_up, level_set)


def _find_weights(name: str) -> tuple[Path, int]:
    """With their date, so that the caches notice new ones."""
    if not is_foundation_model(name):
        raise UserError(
            f"refine={name} is no model that outlines an object from its box.",
            setting="refine",
            remedy=f"Give refine={SAM.name}, or a folder with its config.json and model.safetensors.",
        )
    return (weights := fetch_weights(name).absolute()), weights.stat().st_mtime_ns


@functools.lru_cache(maxsize=1)
def _hash_weights(weights: Path, modified_ns: int) -> str:
    return sha256(weights)


@functools.lru_cache(maxsize=1)
def _load_refiner(weights: Path, modified_ns: int, device: str) -> "PromptSegmenter":
    return load_foundation_model(weights.parent, device)
