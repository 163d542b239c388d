"""Every listed experiment goes through every verb. A new model joins by being listed."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
import pytest
import torch

import zoo
from tests import tiny
from zoo.pretrained.catalogue import list_experiments, list_shipped
from zoo.pretrained.checkpoint import GRAPH, INT8_GRAPH
from zoo.pretrained.runtime import OnnxRuntime
from zoo.workflows.exporting.graphs import probe
from zoo.workflows.training.config import configure_experiment

pytestmark = pytest.mark.slow

QUICK = {
    "ChannelData": ["data.steps_per_epoch=2", "data.batch_size=2"],
    "SegmentationData": ["data.steps_per_epoch=2", "data.batch_size=2", "data.crops.crop_px=64"],
    "WellData": ["data.steps_per_epoch=2", "data.batch_size=2"],
}
SMALL = {
    "unet": ["model.widths=[8,16]"],
    "mask_rcnn": ["model.backbone=test_resnet", "model.width=8", "model.most_objects=10"],
}


def shrink(experiment):
    """Its config, tiny data in the working folder, and the words of a quick run on them."""
    config = configure_experiment(experiment, None, None)
    datamodule = config["data"]["_target_"].rpartition(".")[2]
    path = tiny.WRITERS[datamodule]()
    quick = [
        f"experiment={experiment}",
        f"data.path={path}",
        "trainer.max_epochs=1",
        "workers=1",
        *QUICK.get(datamodule, []),
        *SMALL.get(config["name"], []),
    ]
    return config, path, quick


@pytest.mark.parametrize("experiment", list_experiments())
def test_experiment_goes_through_every_verb(experiment, cli, metrics):
    config, path, quick = shrink(experiment)
    data = f"data.path={path}"
    cli("train", *quick, "refit=false", "-o", "trained")
    cli("crossval", *quick, "split.folds=2", "audit=false", "-o", "folds")
    assert set(pl.read_csv("folds/predictions.csv")["fold"]) == {0, 1}

    checkpoint = shutil.move("trained/checkpoint", "moved")
    assert config["name"] in cli("info", checkpoint).out
    assert "was trained on" in cli("evaluate", checkpoint, data, "-o", "evaluated").out
    subsets = pl.read_csv("trained/splits.csv")["subset"]
    assert 0 < metrics("evaluated")["trained_on"] == (subsets != "test").sum()
    assert 0 < metrics("evaluated")["samples"] == (subsets == "test").sum()
    cli("predict", checkpoint, path / "images" if (path / "images").exists() else path, "-o", "predicted")
    assert pl.read_csv("predicted/predictions.csv")["file"].str.starts_with(str(path)).all()
    cli("explain", checkpoint, data, "samples=2", "-o", "explained")
    assert pl.read_csv("explained/attributions.csv")["importance"].is_finite().all()

    cli("export", checkpoint, "format=onnx", "-o", "exported")
    model = zoo.load(checkpoint)
    inputs = probe(model, 3 if "batch" in metrics("exported")["free_axes"] else 1, seed=7)
    session = onnxruntime.InferenceSession("exported/model.onnx")
    assert session.run(None, {"input": inputs})[0] == pytest.approx(model.runtime(inputs), rel=1e-4, abs=1e-4)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == model.classes

    if model.spec.task is None or model.spec.kind == "detection":
        assert "format=onnx" in cli("export", checkpoint, "format=torch", "-o", "program", status=2).err
        assert not Path("program").exists()
    else:
        cli("export", checkpoint, "format=torch", "-o", "program")
        outputs = torch.export.load("program/model.pt2").module()(torch.from_numpy(inputs))
        assert np.allclose(outputs.detach(), model.runtime(inputs), rtol=1e-4, atol=1e-4)

    for folder in ("trained", "folds", "evaluated", "predicted", "explained", "exported"):
        assert "<h1>" in Path(folder, "report.html").read_text("utf-8")
        assert json.loads(Path(folder, "run.json").read_bytes())["version"] == zoo.__version__


@pytest.mark.parametrize("name", list_shipped())
def test_shipped_checkpoint_is_whole_and_its_graph_matches_its_weights(name):
    model = zoo.load(name)
    assert model.spec.name == name
    assert model.spec.training["licence"]
    only_finds_cells = name.startswith(("unet.", "mask_rcnn.", "frame_filter."))
    assert name.endswith("_sim") == (model.spec.training["simulated"] and not only_finds_cells)
    assert sum(path.stat().st_size for path in model.checkpoint.folder.iterdir()) <= 12e6
    inputs = probe(model, 2)
    run = model.module.run if model.spec.task else model.module.predict_proba
    exact, expected = model.runtime, run(inputs)
    if INT8_GRAPH in model.spec.files:
        assert np.abs(model.runtime(inputs) - expected).mean() < 0.05 * np.abs(expected).mean()
        exact = OnnxRuntime(model.checkpoint.file(GRAPH))
    assert np.allclose(exact(inputs), expected, rtol=1e-3, atol=1e-3)
