"""A checkpoint of each model, encoder and datamodule, as cytozoo 0.1.0 wrote it."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tifffile
from polars.testing import assert_frame_equal

import zoo
from tests.released.stored import V1
from zoo.pretrained.checkpoint import GRAPH
from zoo.pretrained.modules import runtime_of
from zoo.pretrained.runtime import OnnxRuntime
from zoo.workflows.exporting.graphs import probe

ONE_STEP = {"data.steps_per_epoch": 1, "data.batch_size": 2}
SCIKIT_LEARN = ("logistic", "random_forest", "svm")
DATA = {
    "logistic": "data/cells.csv",
    "random_forest": "data/cells.csv",
    "svm": "analyses/scatter",
    "qpm_net": "data/phase",
    "gru": "data/outlines.csv",
    "lstm": "data/outlines.csv",
    "cnn_gru": "data/outlines.csv",
    "morphology_cnn": "data/cells",
    "morphology_cnn_masks": "analyses/deformability",
    "frame_filter": "data/cells",
    "growth_cnn": "data/growth.csv",
}
IMAGES = {
    "unet": "data/outlined",
    "unet_channel": "data/outlined",
    "unet_spheroid": "raw/spheroids",
    "mask_rcnn": "data/outlined",
}
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("lab")]


@pytest.mark.parametrize("folder", sorted((V1 / "checkpoints").iterdir()), ids=lambda folder: folder.name)
def test_it_loads_whole_and_its_weights_give_what_its_graph_gives(folder):
    model, stored = zoo.load(folder, device="cpu"), json.loads((folder / "model.json").read_bytes())
    assert {key: getattr(model.spec, key) for key in stored} == stored
    if GRAPH in stored["files"]:
        inputs = probe(model, 2)
        run = model.module.run if model.spec.task else model.module.predict_proba
        assert np.allclose(OnnxRuntime(folder / GRAPH)(inputs), run(inputs), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", DATA)
def test_it_predicts_what_it_did(name):
    zoo.predict(f"checkpoints/{name}", DATA[name], output="out")
    then, now = (pl.read_csv(f"{folder}/predictions.csv") for folder in (f"predictions/{name}", "out"))
    predicted = then.select(pl.col("^(prediction|probability_.*|lower|upper|hypoxic_prediction)$"))
    assert_frame_equal(now.select(predicted.columns), predicted, rel_tol=1e-3, abs_tol=1e-3)


@pytest.mark.parametrize("name", [name for name in DATA if name != "growth_cnn"])
def test_a_classifier_embeds_by_its_graph_as_by_its_weights(name):
    model = zoo.load(f"checkpoints/{name}", device="cpu")
    inputs, itself = probe(model, 3), model.with_runtime(runtime_of(model.spec, model.module))
    embeddings = model.run_embedded(inputs)[1]
    assert embeddings.any(axis=1).tolist() == [True] * 3
    assert np.allclose(embeddings, itself.run_embedded(inputs)[1], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", IMAGES)
def test_it_segments_as_it_did(name):
    zoo.predict(f"checkpoints/{name}", f"{IMAGES[name]}/images", output="out")
    names = pl.read_csv(f"predictions/{name}/predictions.csv")["labels"]
    then, now = (
        np.array([tifffile.imread(Path(folder, labels)) > 0 for labels in names])
        for folder in (f"predictions/{name}", "out")
    )
    assert (then & now).sum() / (then | now).sum() > 0.85


@pytest.mark.parametrize("name", DATA | IMAGES)
def test_it_is_evaluated_and_knows_its_training_data(name):
    metrics = zoo.evaluate(f"checkpoints/{name}", {"data.path": (DATA | IMAGES)[name]}, "out").metrics
    assert metrics["trained_on"] > 0
    assert metrics["intervals"]


@pytest.mark.parametrize("name", [name for name in DATA | IMAGES if name not in SCIKIT_LEARN])
def test_it_is_fine_tuned(name):
    parent = zoo.load(f"checkpoints/{name}", device="cpu")
    settings = {"init": f"checkpoints/{name}", "data.path": (DATA | IMAGES)[name], "trainer.max_epochs": 1}
    settings |= {"split.test": 0, **(ONE_STEP if name in IMAGES else {})}
    tuned = zoo.load(zoo.train(name.removesuffix("_masks"), settings, "out").checkpoint, device="cpu")
    assert (tuned.spec.architecture, tuned.classes) == (parent.spec.architecture, parent.classes)
    assert type(tuned.encoder) is type(parent.encoder)
    assert set(parent.fingerprints) <= set(tuned.fingerprints)
