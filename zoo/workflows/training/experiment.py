"""A config with its data loaded, ready to fit models on parts of them."""

import hashlib
import inspect
import json
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
import torch

from zoo.assays.checkpoints import SEGMENTER_KINDS
from zoo.datamodules.arrays import ArrayDataModule
from zoo.datamodules.images import ImageData
from zoo.errors import UserError
from zoo.pretrained.checkpoint import Spec
from zoo.pretrained.loading import load, predictor_class
from zoo.pretrained.predictor import Predictor, summarise_inputs, without_download
from zoo.pretrained.runtime import onnx_runtime
from zoo.processing.units import unit_of
from zoo.settings import configure, setting
from zoo.workflows.running.run import Run
from zoo.workflows.scoring.base import choose_scored_samples, scorer_for
from zoo.workflows.training.building import build, target_of
from zoo.workflows.training.config import Config
from zoo.workflows.training.hierarchy import settled
from zoo.workflows.training.networks import fit_network
from zoo.workflows.training.splitting import SplitSettings, Splitter

CALIBRATION_BATCHES = 16
NO_EFFECT_ON_WEIGHTS = {
    "overwrite",
    "workers",
    "threads",
    "save_every_s",
    "logger",
    "card",
    "tag",
    "sweep",
    "audit",
    "prevalence",
    "min_confidence",
    "int8",
    "refit",
}


@dataclass(frozen=True)
class RunSettings:
    """The plain values at the top of a config, to be checked. conf/config.yaml describes them."""

    seed: int = setting(0, "", ge=0, lt=2**32)
    overwrite: bool = setting(False, "")
    audit: bool = setting(True, "")
    workers: int | None = setting(None, "", ge=1)
    threads: int | None = setting(None, "", ge=1)
    save_every_s: float = setting(10, "", ge=0)
    int8: bool = setting(False, "")
    refit: bool | Literal["auto"] = setting("auto", "")


@dataclass(frozen=True)
class Fitted:
    model: Any
    """A task, or a scikit-learn pipeline."""
    predictor: Predictor
    history: pl.DataFrame
    """A row for each epoch; none for scikit-learn."""
    int8_graph: bytes | None = None
    """If there is one, the predictor runs it, and so its thresholds and scores are that graph's."""


class Experiment:
    def __init__(self, config: Config) -> None:
        self.config = config
        if config.get("init"):
            self.config = self._with_parents_architecture()
        given = {"seed": config["seed"], "encoder": self.parent.encoder if self.parent else None}
        if config.get("augmentation"):
            given["augmentation"] = build(config["augmentation"], "augmentation")
        self.data = build(self.config["data"], "data", **given)
        self.data.fine_tunes = self.parent is not None
        self.data.known_classes = self.parent.classes if self.parent else []
        if config["int8"] and self.config["model"]["_target_"] != "zoo.models.unet.UNet":
            raise UserError("int8=true is for the unet alone. Leave it out.")
        try:
            classes = self.data.class_names
        except UserError as error:
            hint = (
                f" With init=, the data must be of the kind that `cytozoo info {config['init']}` describes."
            )
            raise UserError(f"{error}{hint if self.parent else ''}") from None
        if self.data.kind == "classification" and len(classes) < 2:
            raise UserError(f"A classifier needs two classes, but {self.data.path} has {classes}.")
        self.splitter = Splitter(self.data, configure(SplitSettings, config["split"]), config["seed"])
        self.scorer = scorer_for(self.data.kind).configured(config)
        if self.data.is_simulated:
            self.data.notes.append(
                "The data are simulated, and so are these scores. data.path takes your own."
            )

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in vars(self).items() if name != "parent"
        }  # a session cannot travel

    @cached_property
    def parent(self) -> Predictor | None:
        """The checkpoint being fine-tuned."""
        source = self.config.get("init")
        return load(source, device="cpu", trust=self.config.get("trust")) if source else None

    @property
    def is_network(self) -> bool:
        target = target_of(self.config["model"], "model")
        return isinstance(target, type) and issubclass(target, torch.nn.Module)

    @property
    def name(self) -> str:
        tag = str(self.config.get("tag") or ("demo" if self.data.path is None else Path(self.data.path).stem))
        if self.data.is_simulated and self.data.tags_simulated:
            tag = tag.removesuffix("_sim") + "_sim"
        return f"{self.config['name']}.{tag}"

    def identity(self, *more: Any) -> str:
        """The same for two runs only if their settings and data would give the same weights."""
        settings = {key: value for key, value in self.config.items() if key not in NO_EFFECT_ON_WEIGHTS}
        settings["data"] = settings["data"] | {"path": None}
        settings["split"] = settings["split"] | {"file": None}
        samples = self.data.samples.fingerprints().tobytes() + self.data.labels.tobytes()
        return hashlib.sha256(json.dumps([settings, more], sort_keys=True).encode() + samples).hexdigest()[
            :16
        ]

    def fit(self, train: np.ndarray, validation: np.ndarray, by_group: bool, **tracking: Any) -> Fitted:
        """``tracking`` is ``fit_network``'s ``logger`` and ``progress``."""
        if isinstance(self.data, ImageData):  # so that the files' names do not decide the batches
            train = train[self.data.samples.take(train).order_by_content()]
        self.data.prepare(train, validation)
        if self.is_network:
            config = settled(self.config, self.data, self.splitter, by_group, self.parent)
            model: Any = fit_network(config, self.data, self.parent, **tracking)
            spec, runtime, history = self._spec(config["model"], model.kind), model.run, model.history
        else:
            from zoo.workflows.training.estimators import fit_estimator

            model, architecture = fit_estimator(self.config, self.data, self.splitter, by_group)
            spec, runtime, history = self._spec(architecture, self.data.kind), model.predict_proba, []
        predictor = predictor_class(spec.kind, self.data.encoder)(spec, self.data.encoder, runtime, model)
        if int8_graph := self._quantised(predictor) if self.config["int8"] else None:
            predictor = predictor.with_runtime(onnx_runtime(int8_graph))
        tuned = self.scorer.tune(predictor, self.data.samples.take(validation))
        tuned |= self.scorer.calibrate(predictor, self.data.samples.take(np.union1d(train, validation)))
        predictor = predictor.with_thresholds(tuned)
        return Fitted(model, predictor, pl.DataFrame(history, infer_schema_length=None), int8_graph)

    def predictions(self, fitted: Fitted, test: np.ndarray) -> pl.DataFrame:
        """For the samples at ``test`` that can test it, from the model that ``fit`` last made."""
        known = self.data.samples.take(np.union1d(self.data.train, self.data.validation))
        predictions = self.scorer.predictions(fitted.predictor, self.data.samples.take(test), known)
        if self.parent is None:
            return predictions
        is_seen = self.parent.trained_on(self.data.samples)
        is_scored, notes = choose_scored_samples(is_seen, self.parent.spec.name)
        self.data.notes += notes
        return predictions.join(
            self.data.samples.info.filter(is_scored), "sample", "semi", maintain_order="left"
        )

    def record(self, run: Run) -> None:
        record_data(run, self.data)
        if self.parent is not None and self.parent.checkpoint is not None:
            run.checkpoints[self.parent.spec.name] = self.parent.checkpoint.sha256

    def _quantised(self, predictor: Predictor) -> bytes:
        from zoo.workflows.exporting.graphs import onnx_graph
        from zoo.workflows.training.quantising import quantised

        batches = islice(self.data.train_dataloader(), CALIBRATION_BATCHES)
        graph = onnx_graph(predictor).content
        return quantised(graph, (images.numpy() for images, *_ in batches))

    def _with_parents_architecture(self) -> Config:
        assert self.parent is not None
        spec = self.parent.spec
        if spec.task is None:
            raise UserError(f"init={spec.name}: a scikit-learn model cannot be fine-tuned. Train it afresh.")
        if spec.architecture["_target_"] != self.config["model"]["_target_"]:
            raise UserError(
                f"init={spec.name} is another kind of model: use experiment={spec.name.split('.')[0]}."
            )
        inherited = {"model": without_download(spec.architecture)}
        reader = self.config["data"]["_target_"]
        if (
            spec.kind in SEGMENTER_KINDS
            and reader.startswith("zoo.")
            and reader != spec.datamodule["_target_"]
        ):
            # The network has learnt from other inputs and maps than this experiment would give it.
            known = inspect.signature(target_of(spec.datamodule, "data")).parameters
            data = {key: value for key, value in self.config["data"].items() if key in known}
            inherited |= {"task": spec.task, "data": data | {"_target_": spec.datamodule["_target_"]}}
        return self.config | inherited

    def _spec(self, architecture: Config, kind: str) -> Spec:
        data, card = self.data, self.config["card"]
        summary = summarise_inputs(data.encoded[data.train]) if isinstance(data, ArrayDataModule) else None
        return Spec(
            name=self.name,
            description=card["description"] or "",
            kind=kind,
            architecture=architecture,
            task=self.config["task"] if self.is_network else None,
            input_shape=data.input_shape,
            n_outputs=data.n_outputs,
            preprocessing=data.encoder.to_json(),
            datamodule=self.config["data"]
            | dict.fromkeys({"path", "annotations"} & set(self.config["data"])),
            classes=data.class_names,
            units={name: unit_of(name) for name in data.encoder.channels},
            thresholds=self.parent.spec.thresholds if self.parent else {},
            input_range=None if summary is None else [summary.min(0).tolist(), summary.max(0).tolist()],
            training={
                "source": card["source"] or ("a simulator" if data.path is None else Path(data.path).name),
                "licence": card["licence"],
                "simulated": data.is_simulated,
                "samples": len(data.train),
                "seed": self.config["seed"],
                "init": self.parent.spec.name if self.parent else None,
                "input": data.encoder.steps(),
            },
        )


def open_run(command: str, config: Config, output: Any, resumes: bool = False) -> Run:
    """Check the config's plain values in place, and name the output folder."""
    settings = configure(
        RunSettings, {name: config[name] for name in RunSettings.__annotations__ if name in config}
    )
    config |= vars(settings)
    return Run(command, output, config, overwrite=settings.overwrite, resumes=resumes)


def record_data(run: Run, data: Any) -> None:
    run.notes += data.notes
    if data.path is not None:
        run.outcomes[data.path] = "ok"
    if data.skipped.height:
        run.table("skipped", data.skipped)
