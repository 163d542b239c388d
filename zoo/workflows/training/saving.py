"""Writing a fitted model as a checkpoint."""

from dataclasses import replace
from pathlib import Path
from zipfile import ZIP_DEFLATED

import numpy as np

from zoo.errors import UserError
from zoo.io.files import sha256, to_json_types
from zoo.pretrained.card import model_card
from zoo.pretrained.checkpoint import CARD, ESTIMATOR, FINGERPRINTS, GRAPH, INT8_GRAPH, WEIGHTS, Spec
from zoo.pretrained.embeddings import EmbeddingPredictor
from zoo.pretrained.predictor import Predictor
from zoo.workflows.exporting.graphs import onnx_graph
from zoo.workflows.training.config import Config
from zoo.workflows.training.experiment import Experiment, Fitted


def save_checkpoint(
    folder: Path, experiment: Experiment, fitted: Fitted, scores: Config, facts: Config
) -> list[str]:
    """Write the model with its ``scores`` and more ``facts`` of training. Gives what the user should know."""
    fingerprints = experiment.data.samples.take(fitted.split.seen).fingerprints()
    if experiment.parent is not None:
        fingerprints = np.concatenate([fingerprints, experiment.parent.fingerprints])
    training = fitted.predictor.spec.training | facts
    predictor = fitted.predictor.with_spec(scores=to_json_types(scores), training=training)
    return write_checkpoint(folder, predictor, fingerprints, fitted.int8_graph)


def write_checkpoint(
    folder: Path, predictor: Predictor, fingerprints: np.ndarray, int8_graph: bytes | None = None
) -> list[str]:
    """``fingerprints`` are those of all that it has learnt from. Gives what the user should know."""
    model, spec, notes = predictor.module, predictor.spec, []
    folder.mkdir(parents=True)
    if spec.task is None:
        from skops.io import dump

        dump(model, folder / ESTIMATOR, compression=ZIP_DEFLATED)
    else:
        from safetensors.torch import save

        # Copies, since safetensors refuses tensors that share memory.
        weights = {name: value.contiguous().clone() for name, value in model.weights().items()}
        (folder / WEIGHTS).write_bytes(save(weights))
    if spec.task is None or model.stores_graph:
        try:
            (folder / GRAPH).write_bytes(
                onnx_graph(predictor, isinstance(predictor, EmbeddingPredictor)).content
            )
        except UserError as error:
            notes.append(f"{error} The checkpoint works without it, but starts more slowly.")
    if int8_graph:
        (folder / INT8_GRAPH).write_bytes(int8_graph)
    np.save(folder / FINGERPRINTS, np.unique(fingerprints))
    describe_checkpoint(folder, spec)
    return notes


def describe_checkpoint(folder: Path, spec: Spec) -> None:
    """Add model.json and the card to the files that are there."""
    spec = replace(spec, files={path.name: sha256(path) for path in sorted(folder.iterdir())})
    spec.write(folder)
    (folder / CARD).write_text(model_card(spec), "utf-8")
