"""What an image model gets around its training: a normalisation, a temperature and a novelty detector."""

import numpy as np
import torch

from zoo.datamodules.base import ZooDataModule
from zoo.datamodules.images import ImageData
from zoo.io.lazy import spread_evenly
from zoo.pretrained.card import describe_intensities
from zoo.pretrained.embeddings import APPEARANCE, NOVELTY, EmbeddingPredictor
from zoo.pretrained.predictor import Predictor
from zoo.processing.appearance import describe_appearance
from zoo.stats.calibration import fit_temperature
from zoo.stats.novelty import MOST_SAMPLES, NoveltyDetector
from zoo.tasks.classification import Classification
from zoo.workflows.training.building import import_target
from zoo.workflows.training.config import Config

MOST_HELD_OUT, BATCH = 2000, 64
UNCALIBRATED = "No samples were held out to validate on, so the probabilities are not calibrated."


def resolve_intensities(
    config: Config, data: ZooDataModule, parent: Predictor | None, notes: list[str]
) -> Config:
    """``config`` with a task that normalises the pictures. ``data`` then augments them to match."""
    is_classifier = import_target(config["task"], "task") is Classification
    if not (isinstance(data, ImageData) and data.has_intensities and is_classifier):
        return config
    inherited = (parent.spec.task or {}).get("intensities") if parent else None
    data.intensities = data.choose_intensities(inherited)
    if data.intensity == "auto" and set(data.intensities) != {"relative"}:
        words = describe_intensities(data.required_encoder().channels, data.intensities)
        notes.append(f"{words} A kept level must be imaged alike on every day. data.intensity changes this.")
    return config | {"task": config["task"] | {"intensities": data.intensities}}


def calibrate_image_model(
    predictor: Predictor, data: ZooDataModule, task: Config, notes: list[str]
) -> Predictor:
    """``predictor`` with what its validation samples say of it. ``task`` holds the settings of its task."""
    if not (isinstance(data, ImageData) and isinstance(predictor, EmbeddingPredictor)):
        return predictor
    train = spread_evenly(data.split.train, MOST_SAMPLES)
    validation = spread_evenly(data.split.validation, MOST_HELD_OUT)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(data.seed)
        # As varied as in training, so that the blur or noise that the model copes with is not flagged.
        ordinary, varied = (_observe(predictor, data, part, is_varied=True) for part in (train, validation))
    plain = _observe(predictor, data, validation, is_varied=False)
    groups, detectors = None if data.groups is None else data.groups[train], {}
    for name in (NOVELTY, APPEARANCE):
        held_out = np.concatenate([plain[name], varied[name]]) if len(validation) else None
        detectors[name] = NoveltyDetector.fit(ordinary[name], held_out, groups).to_json()
    if type(module := predictor.module) is Classification:
        if len(validation):
            module.temperature *= fit_temperature(plain["outputs"], data.labels[validation])
            task = task | {"temperature": module.temperature}
        else:
            notes.append(UNCALIBRATED)
    return predictor.with_spec(task=task).with_thresholds(detectors)


def _observe(
    predictor: EmbeddingPredictor, data: ImageData, positions: np.ndarray, is_varied: bool
) -> dict[str, np.ndarray]:
    """The samples' outputs, and what each detector looks at. Empty if there are no samples."""
    batches = []
    for start in range(0, len(positions), BATCH):
        images = data.encoded[positions[start : start + BATCH]]
        if is_varied:
            images = data.jitter(torch.from_numpy(images)).numpy()
        batches.append((*predictor.run_embedded(images), describe_appearance(images)))
    found = map(np.concatenate, zip(*batches, strict=True))
    return dict(zip(("outputs", NOVELTY, APPEARANCE), found, strict=False))
