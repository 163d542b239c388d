"""Every network on an NVIDIA GPU, and CUDA beside the CPU. Skipped without one."""

import numpy as np
import polars as pl
import pytest
import torch

import zoo
from tests.cli.test_every_experiment import shrink
from tests.outlines import ellipses, stained
from zoo.pretrained.catalogue import list_experiments, list_shipped
from zoo.stats.instance_metrics import Matching
from zoo.workflows.exporting.graphs import probe
from zoo.workflows.training.building import is_network

DEVICE = "cuda"
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")]


@pytest.mark.parametrize("experiment", list_experiments())
def test_a_network_trains_in_both_precisions_and_predicts_as_on_the_cpu(experiment, cli):
    config, path, quick = shrink(experiment)
    if not is_network(config):
        pytest.skip("it has no network")
    quick.append(f"trainer.accelerator={DEVICE}")
    for precision in ("16-mixed", "32"):
        cli("train", *quick, f"trainer.precision={precision}", "refit=false", "-o", precision)
        assert pl.read_csv(f"{precision}/logs/metrics.csv")["train_loss"].is_finite().all()
    cli("crossval", *quick, "split.folds=2", "audit=false", "-o", "folds")
    assert set(pl.read_csv("folds/predictions.csv")["fold"]) == {0, 1}

    cli("explain", "32", f"data.path={path}", "samples=2", f"device={DEVICE}", "-o", "explained")
    assert pl.read_csv("explained/attributions.csv")["importance"].is_finite().all()
    inputs, numbers = path / "images" if (path / "images").exists() else path, []
    for folder, device in (("on_cpu", "cpu"), ("on_gpu", DEVICE)):
        cli("predict", "32", inputs, f"device={device}", "-o", folder)
        numbers.append(pl.read_csv(f"{folder}/predictions.csv").select(pl.selectors.float()).to_numpy())
    np.testing.assert_allclose(*numbers, rtol=0.01, atol=0.01)


@pytest.mark.parametrize("name", list_shipped())
def test_shipped_weights_give_the_same_outputs_as_on_the_cpu(name):
    model = zoo.load(name, device=DEVICE)
    if model.spec.task is None:
        pytest.skip("it has no network")
    inputs = probe(model, 2)
    expected = zoo.load(name, device="cpu").module.run(inputs)
    assert np.abs(model.runtime(inputs) - expected).mean() < 0.005 * np.abs(expected).mean()


def test_the_same_nuclei_are_found_as_on_the_cpu():
    image = stained(ellipses(0, (256, 256), tries=60))
    on_cpu, on_gpu = (zoo.load("unet.nuclei", device=device).predict(image) for device in ("cpu", DEVICE))
    assert on_cpu.max() > 10
    assert Matching.of(on_cpu, on_gpu).average_precision() > 0.95
