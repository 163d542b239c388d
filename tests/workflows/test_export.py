import json
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import tifffile
import torch
from bioimageio.spec import load_model_description

import zoo
from tests import tiny
from tests.channel import Ellipse, film
from tests.outlines import ellipses, stained
from zoo.models.qpm_net import QpmNet
from zoo.stats.instance_metrics import Matching

pytestmark = pytest.mark.slow


def follow_description(name, cli):
    """Exports a package, and gives what runs it on a (C, Y, X) image by its description alone."""
    cli("export", name, "format=bioimageio", "authors=[A Lab]", "licence=MIT", "-o", "out")
    package = load_model_description("out/model.zip")
    assert package.validation_summary.status != "failed"
    assert package.config.cytozoo["name"] == zoo.load(name).spec.name
    session = onnxruntime.InferenceSession(package.weights.onnx.get_reader().read())
    (source,), (product,) = package.inputs, package.outputs

    def apply(steps, tensor):
        for step in steps:
            assert step.id == "ensure_dtype", "this test must learn the step"
            tensor = tensor.astype(step.kwargs.dtype)
        return tensor

    def run(image):
        assert [axis.type for axis in source.axes] == ["batch", "channel", "space", "space"]
        for axis, side in zip(source.axes[2:], image.shape[1:], strict=True):
            assert side == (axis.size if isinstance(axis.size, int) else axis.size.validate_size(side))
        (outputs,) = session.run(None, {source.id: apply(source.preprocessing, image[None])})
        return apply(product.postprocessing, outputs)[0]

    (inputs,), (outputs,) = package.get_input_test_arrays(), package.get_output_test_arrays()
    assert np.allclose(run(inputs[0]), outputs[0], rtol=1e-3, atol=1e-3)
    return run


def assert_same_objects(own, theirs):
    assert own.max() > 0
    assert ((own > 0) & (theirs > 0)).sum() / ((own > 0) | (theirs > 0)).sum() > 0.9
    assert Matching.of(own, theirs).average_precision() >= 0.9


def test_a_packaged_unet_finds_the_nuclei_that_predict_finds(cli):
    run, model = follow_description("unet.nuclei", cli), zoo.load("unet.nuclei")
    for shape, diameter_px, gain in (((97, 130), 12, 1), ((200, 151), 24, 0.01), ((400, 333), 70, 20)):
        image = gain * stained(ellipses(0, shape, diameter_px)).astype(np.float32)
        assert_same_objects(model.predict(image), run(image[None])[0])
    assert not run(stained(np.zeros((1, 64, 64), int))).any()
    assert not run(np.full((1, 16, 16), 7)).any()

    clean = stained(ellipses(1, (200, 151), 16)).astype(np.float32)
    expected, rng = model.predict(clean), np.random.default_rng(0)
    for blank in (0, 60_000, np.nan):
        widths = ((3, 40), (25, 0))
        framed = run(np.pad(clean, widths, constant_values=blank)[None])[0]
        assert np.array_equal(framed, np.pad(run(clean[None])[0], widths))
    assert_same_objects(expected, run(np.where(rng.random(clean.shape) < 0.002, 60_000, clean)[None])[0])


def test_a_packaged_unet_finds_the_cells_in_a_channel_that_predict_finds(cli):
    run, model = follow_description("unet.channel", cli), zoo.load("unet.channel")
    frame = film([Ellipse(-10), Ellipse(-15)], 1, walls=False)
    assert_same_objects(model.predict(frame[0]), run(frame)[0])


@pytest.mark.parametrize("size_px", [None, 17, 32])
def test_a_packaged_classifier_takes_the_cells_as_they_are_in_the_files(size_px, cli):
    settings = {"data.path": tiny.write_images("cells", 16), "data.size_px": size_px, "split.test": 0}
    zoo.train("morphology_cnn", settings | {"trainer.max_epochs": 1}, "trained")
    run, cell = follow_description("trained", cli), tifffile.imread("cells/b/run1/cell_1.tif")
    for image in (cell, cell << 4):
        expected = zoo.load("trained").predict(image).select("probability_a", "probability_b").row(0)
        assert run(image) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", ["unet.spheroid", "mask_rcnn.channel", "frame_filter.channel"])
def test_a_package_that_would_lack_steps_is_refused(name, cli):
    assert "disagree with predict" in cli("export", name, "format=bioimageio", "-o", "out", status=2).err
    assert not Path("out").exists()


def test_the_graph_and_the_readme_give_the_order_of_a_tables_columns(cli):
    table = tiny.feature_table().select("texture", "label", "size", "run", "noise")
    zoo.train("logistic", {"data.path": tiny.saved(table)}, "trained")
    cli("export", "trained", "-o", "out")
    session = onnxruntime.InferenceSession("out/model.onnx")
    about = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    columns = about["input_columns"]
    assert about["preprocessing"]["features"] == columns
    assert json.dumps(columns) in session.get_modelmeta().description
    assert re.findall(r"(?m)^\d+\. (.+)", Path("out/README.md").read_text("utf-8")) == [*columns, "a", "b"]
    (outputs,) = session.run(None, {"input": table.select(columns).to_numpy().astype(np.float32)})
    assert np.allclose(outputs[:, 1], zoo.load("trained").predict(table)["probability_b"], atol=1e-5)


def test_a_feature_model_is_not_for_bioimageio(cli):
    assert "format=onnx" in cli("export", "qpm_net.mcf7", "format=bioimageio", "-o", "out", status=2).err


def test_an_export_takes_raw_values_and_any_length(cli, metrics):
    zoo.train("gru", {"data.path": tiny.saved(tiny.track_table()), "trainer.max_epochs": 1}, "trained")
    cli("export", "trained", "-o", "out")
    assert metrics("out")["free_axes"] == ["batch", "length"]
    tracks = np.random.default_rng(0).normal(1, 0.1, (7, 2, 45)).astype(np.float32)
    (outputs,) = onnxruntime.InferenceSession("out/model.onnx").run(None, {"input": tracks})
    assert np.allclose(outputs, zoo.load("trained").module.run(tracks), atol=1e-5)


def test_an_export_that_differs_leaves_no_file(cli, monkeypatch):
    def changes_when_exported(self, features, forward=QpmNet.forward):
        return forward(self, features) * (2 if torch.compiler.is_exporting() else 1)

    monkeypatch.setattr(QpmNet, "forward", changes_when_exported)
    assert "past 0.0001" in cli("export", "qpm_net.mcf7", "format=torch", "-o", "out", status=2).err
    assert not Path("out").exists()
