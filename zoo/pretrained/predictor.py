"""A checkpoint, ready for raw data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, Generic, Self

import numpy as np
import polars as pl
from typing_extensions import TypeVar

from zoo.errors import UserError
from zoo.io.files import PathLike
from zoo.pretrained.checkpoint import FINGERPRINTS, Checkpoint, Spec
from zoo.pretrained.modules import load_module
from zoo.pretrained.runtime import Runtime
from zoo.pretrained.tuning import OWN_TRAINER, Tuning, forget_cached
from zoo.processing.encoders.base import Encoder, TableEncoder, number_samples
from zoo.processing.samples import Inputs, Samples

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline
    from torch import Tensor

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
        self.encoder: Final = encoder
        self.trust: Final = trust
        self._spec, self._runtime, self._checkpoint, self._module = spec, runtime, checkpoint, module
        self._lent: Task | None = None
        """The module that the user has been given, and may have trained."""

    @property
    def spec(self) -> Spec:
        return tuning.describe() if (tuning := self._follow_module()) else self._spec

    @property
    def runtime(self) -> Runtime:
        self._follow_module()
        return self._runtime

    @property
    def checkpoint(self) -> Checkpoint | None:
        self._follow_module()
        return self._checkpoint

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.spec.name}>"

    def _repr_html_(self) -> str:
        from zoo.report.notebook import draw_model

        return draw_model(self.spec)

    @property
    def classes(self) -> list[str]:
        """A classifier's classes, in the order of its outputs; empty for other models.

        Examples:
            >>> classes = zoo.load("morphology_cnn.jurkat").classes
        """
        return self.spec.classes

    @property
    def features(self) -> list[str]:
        """The columns of a raw array that ``predict`` takes, in order; empty for a model of images.

        Examples:
            >>> names = zoo.load("qpm_net.mcf7").features
        """
        return self.encoder.array_columns() if isinstance(self.encoder, TableEncoder) else []

    @cached_property
    def module(self) -> "Task | Pipeline":
        """The LightningModule, for your own Trainer. Once its weights change, this model uses them.

        It comes on the CPU and in eval mode. A scikit-learn model gives a copy of its Pipeline.

        Examples:
            >>> network = zoo.load("morphology_cnn.jurkat").module.network
        """
        if self._module is not None:
            return self._module
        assert self._checkpoint is not None
        module = load_module(self._checkpoint, self.trust)
        return self._lend(module, self.fingerprints) if self._spec.task else module

    def preprocess(self, data: Any) -> "Tensor":
        """Encode raw data as ``predict`` does, to call ``module`` on them or to fill a Dataset.

        Args:
            data: What ``predict`` takes. Every sample must be usable.

        Returns:
            A float32 tensor with the samples on its first axis. It is marked, so that a Trainer does not
                encode it again.

        Examples:
            >>> model = zoo.load("morphology_cnn.jurkat")
            >>> logits = model.module(model.preprocess(np.full((8, 2, 40, 40), 600)))
        """
        from zoo.pretrained.encoded import encode_tensor

        samples = self.encoder.apply_context(self.encoder.accept(data))
        if not samples.usable.all():
            name, reason = samples.info.filter(~samples.usable).select("sample", "reason").row(0)
            raise UserError(f"The sample {name} cannot be used: {reason}.", remedy="Leave it out.")
        return encode_tensor(self.encode_inputs, samples.inputs)

    def encode_inputs(self, inputs: Inputs) -> np.ndarray:
        return self.encoder(inputs)

    def datamodule(self, data: Any, *, validation: float = 0.15, test: float = 0.2, **settings: Any) -> Any:
        """Read labelled data as ``train`` does, for your own Trainer. Groups stay on one side of its split.

        Args:
            data: What ``zoo.train`` takes as "data.path".
            validation: The share of the rest that is held out to validate on.
            test: The share that is held out to test on.
            **settings: Other settings under ``data``, such as ``label``, ``group`` and ``batch_size``.

        Returns:
            A LightningDataModule with this model's preprocessing, for fit, validate, test and predict.

        Examples:
            >>> data = zoo.load("gru.hl60_sim").with_classes(["a", "b"]).datamodule("tracks.csv")
        """
        from zoo.workflows.own_code import read_datamodule

        return read_datamodule(self, data, {"validation": validation, "test": test}, settings)

    def save(
        self,
        folder: PathLike,
        *,
        source: str | None = None,
        licence: str | None = None,
        overwrite: bool = False,
    ) -> Path:
        """Write an ordinary checkpoint. If ``module`` has been trained, it has no scores or calibration.

        Args:
            folder: A new folder. Its name becomes a trained model's tag.
            source: What the training data were, for the model card.
            licence: Their licence.
            overwrite: Whether a checkpoint in ``folder`` may be replaced.

        Returns:
            The folder.

        Examples:
            >>> model = zoo.load(zoo.load("qpm_net.mcf7").save("copy"))
        """
        from zoo.workflows.own_code import save_model

        return save_model(self, folder, overwrite, source=source, licence=licence)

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
        is_seen = np.isin(samples.fingerprints(), self.fingerprints)
        if self.spec.training.get(OWN_TRAINER) and not self.spec.is_segmenter:  # it may have had them encoded
            for batch, encoded in self.encode_batches(samples.inputs):
                is_seen[batch] |= np.isin(number_samples(encoded).fingerprints(), self.fingerprints)
        return is_seen

    @cached_property
    def fingerprints(self) -> np.ndarray:
        if tuning := self._follow_module():
            return np.fromiter(tuning.fingerprints, np.uint64)
        assert self._checkpoint is not None
        return np.load(self._checkpoint.file(FINGERPRINTS), allow_pickle=False)

    def _lend(self, module: "Task", fingerprints: np.ndarray) -> "Task":
        weights = {name: value.clone() for name, value in module.weights().items()}
        module.tuning = Tuning(self._spec, self.encoder, weights, set(fingerprints.tolist()))
        self._lent = module
        return module

    def _follow_module(self) -> Tuning | None:
        """If the lent module's weights have changed, the checkpoint's graph and all else of it are stale."""
        module = self._lent
        if module is None or module.tuning is None or not module.tuning.detect_change(module.weights()):
            return None
        self._runtime, self._checkpoint, self._module = module.run, None, module
        module.forget_calibration()
        forget_cached(self, but="budget_px")
        return module.tuning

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


def summarise_inputs(encoded: np.ndarray) -> np.ndarray:
    """The features themselves; for a track or a picture, each channel's mean and spread."""
    if encoded.ndim == 2:
        return encoded
    values = encoded.reshape(*encoded.shape[:2], -1)
    return np.concatenate([values.mean(axis=2), values.std(axis=2)], axis=1)
