from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from bioimageio.spec import load_model_description

import zoo
from tests import tiny
from zoo.models.qpm_net import QpmNet


@pytest.mark.parametrize("name", ["morphology_cnn.jurkat", "unet.nuclei"])
def test_an_image_model_is_a_valid_bioimageio_package(name, cli):
    cli("export", name, "format=bioimageio", "authors=[A Lab]", "licence=MIT", "-o", "out")
    package = load_model_description("out/model.zip")
    assert package.validation_summary.status != "failed"
    session = onnxruntime.InferenceSession(package.weights.onnx.get_reader().read())
    (inputs,), (outputs,) = package.get_input_test_arrays(), package.get_output_test_arrays()
    assert np.allclose(session.run(None, {"input": inputs})[0], outputs, rtol=1e-3, atol=1e-3)
    assert package.config.cytozoo["name"] == name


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
    def depends_on_the_batch(self, features, forward=QpmNet.forward):
        return forward(self, features) * (2 if len(features) == 2 else 1)

    monkeypatch.setattr(QpmNet, "forward", depends_on_the_batch)
    assert "past 0.0001" in cli("export", "qpm_net.mcf7", "-o", "out", status=2).err
    assert not Path("out").exists()
