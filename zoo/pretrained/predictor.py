"""A checkpoint, ready for raw data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Final, Generic, Self, cast

import numpy as np
import polars as pl
from typing_extensions import TypeVar

from zoo.pretrained.checkpoint import ESTIMATOR, FINGERPRINTS, WEIGHTS, Checkpoint, Spec, damage_error
from zoo.pretrained.runtime import Runtime
from zoo.pretrained.trust import build, load_estimator
from zoo.processing.encoders.base import Encoder
from zoo.processing.samples import Inputs, Samples

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

    from zoo.tasks.base import Task

E = TypeVar("E", bound=Encoder, covariant=True, default=Encoder)
VALUES_PER_BATCH = 100_000  # keeps a batch's activations in the processor's cache
RANGE_MARGIN = 0.1


class Predictor(Generic[E]):
    """A trained model with its preprocessing, as ``zoo.load`` returns it.

    Args:
        spec: What model.json says of the model.
        encoder: From raw samples to the model's inputs.
        runtime: From a batch of encoded inputs to the model's outputs.
        module: The fitted model. Without it, it is read from ``checkpoint`` when first used.
        checkpoint: Where the model is saved; None while it is being trained.
        trust: The modules outside cytozoo whose classes the checkpoint may build.
    """

    def __init__(
        self,
        spec: Spec,
        encoder: E,
        runtime: Runtime,
        module: "Task | Pipeline | None" = None,
        checkpoint: Checkpoint | None = None,
        trust: Sequence[str] = (),
    ) -> None:
        self.spec: Final = spec
        self.encoder: Final = encoder
        self.runtime: Final = runtime
        self.checkpoint: Final = checkpoint
        self.trust: Final = trust
        self._module: Final = module

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.spec.name}>"

    @property
    def classes(self) -> list[str]:
        """A classifier's classes, in the order of its outputs; empty for other models.

        Examples:
            >>> classes = zoo.load("morphology_cnn.jurkat").classes
        """
        return self.spec.classes

    @cached_property
    def module(self) -> "Task | Pipeline":
        """The LightningModule, on the CPU and in eval mode; for a scikit-learn model, its Pipeline.

        Examples:
            >>> network = zoo.load("morphology_cnn.jurkat").module.network
        """
        if self._module is not None:
            return self._module
        assert self.checkpoint is not None
        return load_module(self.checkpoint, self.trust)

    def with_spec(self, **changes: Any) -> Self:
        """A copy in whose spec these fields are replaced."""
        spec = replace(self.spec, **changes)
        return type(self)(spec, self.encoder, self.runtime, self._module, self.checkpoint, self.trust)

    def with_thresholds(self, thresholds: dict[str, Any]) -> Self:
        """A copy in which these thresholds replace the tuned ones of the same names."""
        return self.with_spec(thresholds=self.spec.thresholds | thresholds)

    def with_runtime(self, runtime: Runtime) -> Self:
        """A copy that runs on ``runtime``."""
        return type(self)(self.spec, self.encoder, runtime, self._module, self.checkpoint, self.trust)

    def predict(self, data: Any) -> Any:
        """Predict from raw data, with the checkpoint's own preprocessing.

        Args:
            data: One file's path, a table, or raw arrays, as the model's encoder takes them.

        Returns:
            A Polars frame of predictions. A sample that cannot be used has none, but a ``reason``.

        Examples:
            >>> table = zoo.load("morphology_cnn.jurkat").predict(np.full((2, 40, 40), 600))
        """
        return self.table(self.encoder.accept(data)).drop("row", strict=False)

    def table(self, samples: Samples) -> pl.DataFrame:
        """``samples.info`` with the predictions, which are null for a sample that cannot be used."""
        samples = self.encoder.apply_context(samples)
        usable = np.flatnonzero(samples.usable)
        info = samples.info.with_row_index("_place")
        columns = self._columns(samples.take(usable))
        columns = columns.with_columns(pl.Series("_place", usable[columns["_place"].to_numpy()], pl.UInt32))
        table = info.join(columns, on="_place", how="left", maintain_order="left_right").drop("_place")
        return table.select(pl.exclude("reason"), pl.col("^reason$"))

    def outputs(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """The model's outputs for raw inputs, and which of these lie outside the training range."""
        outputs, outside = np.empty((len(inputs), self.spec.n_outputs)), np.empty(len(inputs), bool)
        for batch, encoded in self.encode_batches(inputs):
            outputs[batch], outside[batch] = self.runtime(encoded), self._is_outside(encoded)
        return outputs, outside

    def encode_batches(self, inputs: Inputs) -> Iterator[tuple[slice, np.ndarray]]:
        """Each batch's place among the raw ``inputs``, and the batch as the model takes it."""
        step = max(1, VALUES_PER_BATCH // int(np.prod(self.spec.input_shape)))
        for start in range(0, len(inputs), step):
            yield slice(start, start + step), self.encoder(inputs[start : start + step])

    def trained_on(self, samples: Samples) -> np.ndarray:
        """Which of ``samples`` the model has learnt from."""
        return np.isin(samples.fingerprints(), self.fingerprints)

    @cached_property
    def fingerprints(self) -> np.ndarray:
        assert self.checkpoint is not None
        return np.load(self.checkpoint.file(FINGERPRINTS), allow_pickle=False)

    def _columns(self, samples: Samples) -> pl.DataFrame:
        """The predictions, with each row's sample in ``_place``."""
        raise NotImplementedError

    def _is_outside(self, encoded: np.ndarray) -> np.ndarray:
        if self.spec.input_range is None:
            return np.zeros(len(encoded), bool)
        lowest, highest = np.array(self.spec.input_range)
        margin = RANGE_MARGIN * (highest - lowest) + 1e-5 * np.abs(highest)
        summary = summarise_inputs(encoded)
        return ((summary < lowest - margin) | (summary > highest + margin)).any(axis=1)


def load_module(checkpoint: Checkpoint, trust: Sequence[str]) -> "Task | Pipeline":
    """Build the checkpoint's model, and give it its weights."""
    spec = checkpoint.spec
    if spec.task is None:
        return load_estimator(checkpoint.file(ESTIMATOR), trust)
    from safetensors.torch import load_file
    from torch import nn

    from zoo.tasks.base import Task

    ends = {"input_shape": spec.input_shape, "n_outputs": spec.n_outputs}
    network = build(without_download(spec.architecture), nn.Module, trust, **ends)
    task = build(spec.task, Task, trust, network=network, **ends)
    try:
        task.load_weights(load_file(checkpoint.file(WEIGHTS)))
    except RuntimeError:
        raise damage_error(checkpoint.folder, "its weights do not fit its architecture") from None
    return task.eval()


def runtime_of(spec: Spec, module: "Task | Pipeline") -> Runtime:
    """What runs a fitted model itself, rather than its ONNX graph."""
    if spec.task:
        return module.run
    pipeline = cast("Pipeline", module)
    if spec.kind == "regression":
        return lambda inputs: pipeline.predict(inputs)[:, None]
    return pipeline.predict_proba


def summarise_inputs(encoded: np.ndarray) -> np.ndarray:
    """The features themselves; for a track or a picture, each channel's mean and spread."""
    if encoded.ndim == 2:
        return encoded
    values = encoded.reshape(*encoded.shape[:2], -1)
    return np.concatenate([values.mean(axis=2), values.std(axis=2)], axis=1)


def without_download(architecture: dict[str, Any]) -> dict[str, Any]:
    """For a network whose weights will be replaced."""
    return architecture | ({"pretrained": False} if "pretrained" in architecture else {})
