"""Callbacks that cost nothing per step."""

import logging
import math
import time
import warnings
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint

from zoo.progress import progress


class KeepBest(Callback):
    """Ends training with the weights of the epoch that did best on validation data."""

    def __init__(self, monitor: str = "val_loss") -> None:
        self.monitor = monitor
        self.best: dict[str, Any] = {"loss": math.inf, "weights": None}

    def on_validation_end(self, trainer: Trainer, task: Any) -> None:
        if (loss := float(trainer.callback_metrics[self.monitor])) < self.best["loss"]:
            weights = {name: value.clone() for name, value in task.weights().items()}
            self.best = {"loss": loss, "weights": weights}

    def on_train_end(self, trainer: Trainer, task: Any) -> None:
        if self.best["weights"] is not None:
            task.load_weights(self.best["weights"])

    def state_dict(self) -> dict[str, Any]:
        return self.best

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best = state_dict


class PrepareProcess(Callback):
    """Quiets a spawned process. Ties dropout's draws to the epoch, so that resuming changes no result."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def setup(self, trainer: Trainer, task: Any, stage: str) -> None:
        if trainer.world_size > 1:
            silence_lightning()

    def on_train_epoch_start(self, trainer: Trainer, task: Any) -> None:
        seed = hash((self.seed, trainer.current_epoch, trainer.global_rank))
        torch.default_generator.manual_seed(seed)
        if task.device.type != "cpu":
            torch.manual_seed(seed)


class SaveProgress(Checkpoint):
    """Saves all that resuming needs at the end of an epoch, at most every ``every_s`` seconds."""

    def __init__(self, path: Path, every_s: float) -> None:
        self.path, self.every_s, self.saved_at = path, every_s, time.monotonic()

    def on_train_start(self, trainer: Trainer, task: Any) -> None:
        """Lightning saves before a plateau scheduler has seen the epoch's loss, so a resumed run shows it."""
        for entry in trainer.lr_scheduler_configs:
            if entry.reduce_on_plateau and task.history and entry.monitor in task.history[-1]:
                entry.scheduler.step(task.history[-1][entry.monitor])

    def on_train_epoch_end(self, trainer: Trainer, task: Any) -> None:
        # Resumed from its last epoch, Lightning would skip KeepBest, or train on past an early stop.
        is_last = trainer.should_stop or trainer.current_epoch + 1 == trainer.max_epochs
        if trainer.strategy.broadcast(not is_last and time.monotonic() - self.saved_at >= self.every_s):
            # Lightning's own save is whole only where the temporary folder is on the same disk.
            trainer.save_checkpoint(partial := self.path.with_suffix(".partial"))
            if trainer.is_global_zero:
                partial.replace(self.path)
            self.saved_at = time.monotonic()


def silence_lightning() -> None:
    """Its advice is on what we have chosen on purpose."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", module="lightning")


class EpochBar(Callback):
    def on_train_start(self, trainer: Trainer, task: Any) -> None:
        if trainer.is_global_zero:
            self.bar = progress(None, "Training", trainer.max_epochs, "epochs")
            self.bar.update(trainer.current_epoch)

    def on_train_epoch_end(self, trainer: Trainer, task: Any) -> None:
        if trainer.is_global_zero:
            losses = {name: float(loss) for name, loss in trainer.callback_metrics.items()}
            self.bar.set_postfix(losses, False)
            self.bar.update()

    def on_train_end(self, trainer: Trainer, task: Any) -> None:
        if trainer.is_global_zero:
            self.bar.close()
