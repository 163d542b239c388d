"""Turns a segmenter's pretrained weights into a checkpoint to ship, with its thresholds, scores and card."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from lightning import Callback, Trainer
from safetensors.torch import load_file

import zoo
from zoo.pretrained.card import model_card
from zoo.pretrained.checkpoint import CARD, Checkpoint
from zoo.tasks.base import Task
from zoo.workflows.training.overrides import as_arguments


class LoadWeights(Callback):
    def __init__(self, path: str) -> None:
        self.path = path

    def setup(self, trainer: Trainer, task: Task, stage: str) -> None:
        task.load_weights(load_file(self.path))


def make_checkpoint(experiment: str, settings: dict[str, Any], weights: Path, output: Path) -> Path:
    """Runs ``train`` without a step, so that it quantises ``weights``, tunes the thresholds and saves."""
    loading = {"+callbacks.load._target_": "shipping.LoadWeights", "+callbacks.load.path": weights}
    idle = {"+trainer.limit_train_batches": 0, "scheduler": "none", "refit": False, "overwrite": True}
    return zoo.train(experiment, as_arguments(settings | loading | idle), output).checkpoint


def update_spec(checkpoint: Path, **parts: dict[str, Any]) -> None:
    """Merges each of ``parts`` into the entry of model.json that has its name, and rewrites the card."""
    spec = Checkpoint.open(checkpoint).spec
    spec = replace(spec, **{name: getattr(spec, name) | part for name, part in parts.items()})
    spec.write(checkpoint)
    (checkpoint / CARD).write_text(model_card(spec), "utf-8")


def score_on(checkpoint: Path, data: Path) -> dict[str, Any]:
    """What ``evaluate`` gives, as a checkpoint stores it."""
    result = zoo.evaluate(checkpoint, {"data.path": data, "overwrite": True}, checkpoint.with_name("scores"))
    print(data.name, result.summary, sep="\n")
    return {
        name: result.metrics[name]
        for name in ("samples", *result.metrics["intervals"], "intervals", "baseline")
    }


def describe_unseen(source: str, scores: dict[str, Any], name: str) -> str:
    """A note for the card, from what ``score_on`` gives."""
    low, high = scores["intervals"][name]
    return f"On {source}, which it never learnt from, {name} is {scores[name]:.3f} ({low:.3f} to {high:.3f})."
