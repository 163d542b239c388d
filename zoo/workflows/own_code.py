"""A loaded model in a user's own Lightning script: its datamodule, and saving what it has become."""

import os
import shutil
import tempfile
import warnings
import weakref
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zoo.datamodules.serving import draw_split
from zoo.errors import UserError, listed
from zoo.io.files import PathLike
from zoo.pretrained.checkpoint import CARD, SPEC, Checkpoint
from zoo.pretrained.modules import build_module
from zoo.pretrained.predictor import Predictor
from zoo.workflows.evaluate import build_datamodule
from zoo.workflows.running.full_disk import report_full_disk
from zoo.workflows.running.given_data import GivenData
from zoo.workflows.training.saving import describe_checkpoint, write_checkpoint


def save_model(model: Predictor, folder: PathLike, overwrite: bool, **facts: str | None) -> Path:
    """``Predictor.save``. The folder appears whole, or not at all."""
    target = Path(folder).expanduser().resolve()
    stated = {name: fact for name, fact in facts.items() if fact}
    if _list_replaced(target):
        if not overwrite:
            raise UserError(f"{folder} holds a checkpoint.", remedy="Choose another, or add overwrite=True.")
        if model.checkpoint and model.checkpoint.require_unchanged().resolve() == target and not stated:
            return Path(folder)
    target.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as scratch,
        report_full_disk(target.parent, setting=()),
    ):
        staged = Path(scratch, "new")
        if model.checkpoint is None:
            _write_tuned(model, staged, target.name, stated)
        else:
            staged.mkdir()
            for name in model.spec.files:
                shutil.copyfile(model.checkpoint.file(name), staged / name)
            describe_checkpoint(staged, replace(model.spec, training=model.spec.training | stated))
        _swap_folder(staged, target, Path(scratch, "old"))
    return Path(folder)


def _swap_folder(new: Path, target: Path, old: Path) -> None:
    """If the new one does not get into place, the earlier one returns."""
    try:
        if target.exists():
            target.rename(old)
        new.rename(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)


def _list_replaced(folder: Path) -> list[Path]:
    """Nothing but a checkpoint's own files is ever replaced."""
    present = list(folder.iterdir()) if folder.is_dir() else [folder] * folder.exists()
    own = {SPEC, CARD, *Checkpoint.open(folder).spec.files} if (folder / SPEC).is_file() else set()
    if others := [path.name for path in present if path.name not in own]:
        raise UserError(f"{folder} holds other files: {listed(others)}.", remedy="Save to a new folder.")
    return present


def _write_tuned(model: Predictor, folder: Path, tag: str, facts: dict[str, str]) -> None:
    live: Any = model.module
    spec = replace(model.spec, name=live.tuning.name_tagged(tag), training=model.spec.training | facts)
    if not all(value.isfinite().all() for value in live.weights().values()):
        raise UserError(
            "Training diverged: the weights are no longer numbers.", remedy="Lower the learning rate."
        )
    module = build_module(spec, model.trust)  # so that the user's stays on its device, and in its mode
    module.load_weights(live.weights())
    fingerprints = np.fromiter(live.tuning.fingerprints, np.uint64)
    for note in write_checkpoint(folder, type(model)(spec, model.encoder, module.run, module), fingerprints):
        warnings.warn(note, stacklevel=4)


def read_datamodule(model: Predictor, data: Any, shares: dict[str, float], settings: dict[str, Any]) -> Any:
    """``Predictor.datamodule``."""
    with ExitStack() as held:
        folder = held.enter_context(tempfile.TemporaryDirectory())
        path = os.fspath(GivenData(Path(folder)).save_labelled(data, model.encoder))
        datamodule = build_datamodule(model, settings | {"path": path})
        draw_split(datamodule, model.spec, model.encoder, shares)
        weakref.finalize(datamodule, held.pop_all().close)  # a large set is read as training needs it
    return datamodule
