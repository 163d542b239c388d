"""A loaded model in a user's own Lightning script: its datamodule, and saving what it has become."""

import os
import shutil
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from zoo.datamodules.base import ZooDataModule
from zoo.errors import UserError, listed
from zoo.io.files import PathLike
from zoo.pretrained.checkpoint import CARD, SEGMENTER_KINDS, SPEC, Checkpoint, Spec
from zoo.pretrained.modules import build_module
from zoo.pretrained.predictor import Predictor
from zoo.pretrained.tuning import Tuning, forget_cached
from zoo.processing.encoders.base import Encoder
from zoo.settings import configure
from zoo.workflows.evaluate import build_datamodule
from zoo.workflows.running.given_data import GivenData
from zoo.workflows.training.saving import describe_checkpoint, write_checkpoint
from zoo.workflows.training.splitting import SplitSettings, Splitter

VALIDATION_SHARE = 0.15


def save_model(model: Predictor, folder: PathLike, overwrite: bool, **facts: str | None) -> Path:
    """``Predictor.save``. The folder appears whole, or not at all."""
    target = Path(folder).expanduser().resolve()
    stated = {name: fact for name, fact in facts.items() if fact}
    if present := _list_replaced(target):
        if not overwrite:
            raise UserError(f"{folder} holds a checkpoint.", remedy="Choose another, or add overwrite=True.")
        if model.checkpoint and model.checkpoint.folder.resolve() == target and not stated:
            return Path(folder)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
        staged = Path(scratch, "new")
        if model.checkpoint is None:
            _write_tuned(model, staged, target.name, stated)
        else:
            staged.mkdir()
            for name in model.spec.files:
                shutil.copyfile(model.checkpoint.file(name), staged / name)
            describe_checkpoint(staged, replace(model.spec, training=model.spec.training | stated))
        if present:
            target.rename(Path(scratch, "old"))
        elif target.exists():
            target.rmdir()
        staged.rename(target)
    return Path(folder)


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
    with tempfile.TemporaryDirectory() as folder:
        path = os.fspath(GivenData(Path(folder)).save_labelled(data, model.encoder))
        datamodule = build_datamodule(model, settings | {"path": path})
        _draw_split(datamodule, model.spec, model.encoder, shares)
    return datamodule


def serve_module(data: ZooDataModule, tuning: Tuning, stage: str) -> None:
    """Make any datamodule of the checkpoint's kind give what a loaded module takes."""
    spec = tuning.parent
    if data.served != (tuning.encoder, spec.classes):
        kinds = [f"{kind.__module__}.{kind.__qualname__}" for kind in type(data).__mro__]
        if spec.datamodule["_target_"] not in kinds and type(data).__module__.startswith("zoo."):
            raise UserError(
                f"{type(data).__name__} does not give what {spec.name} takes.",
                remedy="Use model.datamodule(path).",
            )
        if data.encoder != tuning.encoder or data.fine_tunes:
            forget_cached(data)
            data.numeric_labels, data.fine_tunes = spec.kind == "regression", False
            data.encoder, data.known_classes, data.notes = tuning.encoder, spec.classes, []
        _draw_split(data, spec, tuning.encoder, {"validation": VALIDATION_SHARE})
    if stage == "fit":
        tuning.note_samples(data.samples.take(data.split.seen).fingerprints(), data.input_range())
        tuning.facts |= {
            "source": "a simulator" if data.path is None else Path(data.path).name,
            "simulated": data.is_simulated,
            "samples": len(data.split.train),
        }


def _draw_split(data: ZooDataModule, spec: Spec, encoder: Encoder, shares: dict[str, float]) -> None:
    if spec.kind == "classification":
        if unknown := sorted(set(data.class_names) - set(spec.classes)):
            raise UserError(
                f"The data have the class {listed(unknown)}, but {spec.name} knows only "
                f"{listed(spec.classes, most=20)}.",
                remedy="For other classes, call model.with_classes(names) first.",
            )
        data.targets = np.array([spec.classes.index(name) for name in data.class_names])[data.labels]
    if data.served is None:
        notes = list[str]()
        splitter = Splitter(data, configure(SplitSettings, shares), data.seed, notes)
        data.test = splitter.test(notes)
        split = splitter.draw(np.setdiff1d(np.arange(len(data.samples)), data.test), by_group=True)
        data.split = data.for_split(split).split
        data.notes += [*notes, *split.notes]
        for note in data.notes:
            warnings.warn(note, stacklevel=4)
    data.served = encoder, spec.classes


def make_predict_loader(data: ZooDataModule) -> Any:
    """Every usable sample, in order. Whole fields come singly, since their sizes may differ."""
    from torch.utils.data import DataLoader

    samples: Any = data.samples.inputs
    if data.kind in SEGMENTER_KINDS:
        return DataLoader(samples)
    encode = partial(encode_tensor, data.required_encoder())
    return DataLoader(samples, batch_size=data.batch_size, collate_fn=encode)


def encode_tensor(encode: Callable[[Any], np.ndarray], inputs: Any) -> Any:
    import torch

    from zoo.tasks.own_batches import Encoded

    return torch.tensor(encode(inputs)).as_subclass(Encoded)
