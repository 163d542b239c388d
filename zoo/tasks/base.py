"""What every task shares: the optimiser, the schedule and the record of losses."""

import inspect
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any, ClassVar, Protocol

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor, nn
from torch.optim.lr_scheduler import ReduceLROnPlateau

from zoo.pretrained.tuning import Tuning
from zoo.stats.splits import Split
from zoo.tasks.own_batches import predict_batch, prepare_batch

HISTORY_KEY = "_extra_state"


class TrainingData(Protocol):
    """What a task may ask of its datamodule."""

    split: Split

    @property
    def encoded(self) -> np.ndarray: ...
    @property
    def targets(self) -> np.ndarray: ...
    def encode_some(self, positions: np.ndarray) -> np.ndarray: ...


class Task(LightningModule):
    """A LightningModule: a network with its loss. A subclass gives ``kind`` and ``loss``.

    Args:
        network: The plain network.
        input_shape: The shape of one encoded sample, channels first.
        n_outputs: The number of classes, or of other outputs.

    Examples:
        >>> class CrossEntropy(Task):
        ...     kind = "classification"
        ...
        ...     def infer(self, inputs):
        ...         return self.network(inputs).softmax(dim=1)
        ...
        ...     def loss(self, batch):
        ...         return nn.functional.cross_entropy(self.network(batch[0]), batch[1])
    """

    kind: ClassVar[str]
    """Chooses the predictor and the scores."""
    stores_graph: ClassVar[bool] = True
    """Whether its checkpoint holds an ONNX graph."""

    def __init__(self, network: nn.Module, input_shape: list[int], n_outputs: int) -> None:
        super().__init__()
        self.network = network
        self.input_shape, self.n_outputs = input_shape, n_outputs
        self.make_optimizer: Callable[..., torch.optim.Optimizer] = torch.optim.AdamW
        self.make_scheduler: Callable[..., Any] | None = None
        self.batches_per_step = 1
        """A training step may be handed several, since Lightning's loop outweighs a small network."""
        self.history: list[dict[str, float]] = []
        """Each epoch's mean losses, and the samples behind them."""
        self._losses: dict[str, list[tuple[Tensor, int]]] = {"train": [], "val": []}
        self.tuning: Tuning | None = None
        """Only a loaded checkpoint's module has it, and so serves a user's own Trainer and loaders."""

    def forward(self, inputs: Tensor) -> Any:
        return self.network(inputs)

    def loss(self, batch: Any) -> Tensor:
        """Compute the loss.

        Args:
            batch: What the datamodule's loader gives. Its first item is the inputs.

        Returns:
            The mean over the batch.
        """
        raise NotImplementedError

    def infer(self, inputs: Tensor) -> Tensor:
        """Predict. This is what an export holds.

        Args:
            inputs: A batch of the encoder's outputs.

        Returns:
            The predictions, such as class probabilities. By default, the network's outputs.
        """
        return self(inputs)

    def outcome(self, outputs: Tensor, classes: Tensor) -> Tensor:
        """Choose what ``explain`` accounts for.

        Args:
            outputs: What ``infer`` gives.
            classes: The class to explain, for each sample.

        Returns:
            One number for each sample.
        """
        raise NotImplementedError

    def adapt(self, data: TrainingData) -> None:
        """Take what is not learnt by gradient, such as scales, from the training samples."""

    def weights(self) -> dict[str, Tensor]:
        return {name: value for name, value in self.state_dict().items() if name != HISTORY_KEY}

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        self.load_state_dict({**weights, HISTORY_KEY: self.get_extra_state()})

    def inherit(self, weights: dict[str, Tensor]) -> None:
        """Start from the weights of the checkpoint that is fine-tuned."""
        self.load_weights(weights)

    def forget_calibration(self) -> None:
        """Undo what was fitted to the outputs of weights that are about to change, or have."""

    def run(self, inputs: np.ndarray) -> np.ndarray:
        """``infer`` on arrays."""
        with self._inferring():
            return self.infer(torch.tensor(inputs, device=self.device)).cpu().numpy()

    def infer_embedded(self, inputs: Tensor) -> tuple[Tensor, Tensor | None]:
        """``infer``, and what the last linear layer took; failing one, a table's standardised features."""
        seen: dict[nn.Module, list[Tensor]] = {}

        def keep(layer: nn.Module, taken: tuple[Tensor, ...], given: Tensor) -> None:
            if (values := given if isinstance(layer, Standardise) else taken[0]).ndim == 2:
                seen.setdefault(layer, []).append(values)

        with ExitStack() as hooks:
            for layer in self.modules():
                if isinstance(layer, Standardise) or getattr(layer, "out_features", None) == self.n_outputs:
                    hooks.enter_context(layer.register_forward_hook(keep))
            outputs = self.infer(inputs)
        # A layer runs once for each view of an image.
        return outputs, torch.stack(seen.popitem()[1]).mean(dim=0) if seen else None

    def run_embedded(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """``infer_embedded`` on arrays."""
        with self._inferring():
            outputs, embeddings = self.infer_embedded(torch.tensor(inputs, device=self.device))
        return outputs.cpu().numpy(), None if embeddings is None else embeddings.cpu().numpy()

    def setup(self, stage: str) -> None:
        if stage == "fit" and self.tuning:
            self.forget_calibration()
            if not self.training:  # Lightning leaves the mode as it finds it
                self.train()

    def teardown(self, stage: str) -> None:
        if self.tuning:
            self.eval()

    def training_step(self, batch: Any, index: int) -> Tensor:
        if self.tuning:
            return self._step_own_batch(self.tuning, batch, "train")
        return self._step(self._run_inner_steps(batch) if self.batches_per_step > 1 else batch, "train")

    def validation_step(self, batch: Any, index: int, loader: int = 0) -> Tensor:
        return self._step_own_batch(self.tuning, batch, "val") if self.tuning else self._step(batch, "val")

    def test_step(self, batch: Any, index: int, loader: int = 0) -> Tensor:
        assert self.tuning is not None
        return self._step_own_batch(self.tuning, batch, "test")

    def predict_step(self, batch: Any, index: int, loader: int = 0) -> Tensor:
        assert self.tuning is not None
        return predict_batch(self, self.tuning, batch)

    def on_train_start(self) -> None:
        for row in self.history:  # a resumed run's earlier epochs
            self._record(row)

    def on_validation_epoch_end(self) -> None:
        if not self.tuning:
            self._validation = self._mean_loss("val")
            self.log("val_loss", self._validation["val_loss"], logger=False)

    def on_train_epoch_end(self) -> None:
        losses = self._mean_loss("train")
        if self.tuning:
            self.tuning.facts.setdefault("samples", losses["train_samples"])
            self.log("train_loss", losses["train_loss"], prog_bar=True)
            return
        row = {"epoch": self.current_epoch + 1, **losses, **self.__dict__.pop("_validation", {})}
        self.log("train_loss", row["train_loss"], logger=False)
        self.history.append(row)
        self._record(row)

    def configure_optimizers(self) -> Any:
        optimizer = self.make_optimizer(self.parameters())
        if self.make_scheduler is None:
            return optimizer
        # A schedule that spans the whole run is told its length, and moves with every step.
        span = {"total_steps", "T_max"} & set(inspect.signature(self.make_scheduler).parameters)
        steps = self.trainer.estimated_stepping_batches * self.batches_per_step
        scheduler = self.make_scheduler(optimizer, **dict.fromkeys(span, steps))
        schedule = {"scheduler": scheduler, "interval": "step" if span else "epoch"}
        if isinstance(scheduler, ReduceLROnPlateau):
            schedule |= {"monitor": "val_loss", "strict": False}
        return {"optimizer": optimizer, "lr_scheduler": schedule}

    # As part of the state, the history survives a resume and comes back from spawned processes.
    def get_extra_state(self) -> Tensor:
        return torch.tensor(list(json.dumps(self.history).encode()), dtype=torch.uint8)  # tracing needs one

    def set_extra_state(self, history: Tensor) -> None:
        self.history = json.loads(bytes(history.tolist()))

    def _run_inner_steps(self, batches: Iterable[Any]) -> Any:
        """Do for these batches what Lightning will do for the last."""
        (optimizer,) = self.trainer.optimizers
        schedules = self.trainer.lr_scheduler_configs
        schedulers = [entry.scheduler for entry in schedules if entry.interval == "step"]
        weights, stream = list(self.parameters()), iter(batches)
        for batch in islice(stream, self.batches_per_step - 1):
            for weight in weights:
                weight.grad = None
            self._step(batch, "train").backward()
            optimizer.step()
            for scheduler in schedulers:
                scheduler.step()
        return next(stream)

    def _step(self, batch: Any, stage: str) -> Tensor:
        # Calling self.log here would cost as much as a small network's whole step.
        loss = self.loss(batch)
        self._losses[stage].append((loss.detach(), len(batch[0])))
        return loss

    def _step_own_batch(self, tuning: Tuning, batch: Any, stage: str) -> Tensor:
        batch = prepare_batch(self, tuning, batch, is_training=stage == "train")
        if stage == "train":
            return self._step(batch, stage)
        scores = {f"{stage}_loss": self.loss(batch)}
        if self.kind == "classification":
            scores[f"{stage}_accuracy"] = (self.infer(batch[0]).argmax(dim=1) == batch[1]).float().mean()
        self.log_dict(scores, prog_bar=True, sync_dist=True, batch_size=len(batch[0]))
        return scores[f"{stage}_loss"]

    @contextmanager
    def _inferring(self) -> Iterator[None]:
        """In eval mode, also in the middle of a user's training."""
        learning = [layer for layer in self.modules() if layer.training] if self.training else []
        for layer in learning:
            layer.training = False
        try:
            with torch.inference_mode():
                yield
        finally:
            for layer in learning:
                layer.training = True

    def _mean_loss(self, stage: str) -> dict[str, float]:
        steps, self._losses[stage] = self._losses[stage], []
        sums = [sum(float(loss) * size for loss, size in steps), sum(size for _, size in steps)]
        total, samples = self.trainer.strategy.reduce(torch.tensor(sums, device=self.device), reduce_op="sum")
        return {f"{stage}_loss": float(total / samples), f"{stage}_samples": int(samples)}

    def _record(self, row: dict[str, float]) -> None:
        for logger in self.loggers:
            logger.log_metrics(row, step=int(row["epoch"]))


class Standardise(nn.Module):
    """Gives each channel zero mean and unit spread. Inside the network, it travels with every export."""

    mean: Tensor
    spread: Tensor

    def __init__(self, shape: list[int]) -> None:
        super().__init__()
        per_channel = [shape[0]] + [1] * (len(shape) - 1)
        self.register_buffer("mean", torch.zeros(per_channel))
        self.register_buffer("spread", torch.ones(per_channel))

    def fit(self, values: np.ndarray) -> None:
        axes = (0, *range(2, values.ndim))
        mean, spread = np.nanmean(values, axes, np.float64), np.nanstd(values, axes, np.float64)
        is_constant = ~(spread > 1e-6 * np.abs(mean))
        self.mean.copy_(torch.from_numpy(np.nan_to_num(mean)).view_as(self.mean))
        self.spread.copy_(torch.from_numpy(np.where(is_constant, 1.0, spread)).view_as(self.spread))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.spread

    def undo(self, values: Tensor) -> Tensor:
        return values * self.spread + self.mean
