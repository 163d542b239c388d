"""Training, tuning and scoring of unet and mask_rcnn."""

from functools import partial

import numpy as np
import polars as pl
import pytest
import torch
from lightning import Trainer

import zoo
from tests.outlines import ellipses, stained, write_outlined
from zoo.datamodules.segmentation import SegmentationData
from zoo.models.mask_rcnn import MaskRcnn
from zoo.processing.samples import Samples
from zoo.stats.splits import Split
from zoo.tasks.detection import Detection
from zoo.workflows.scoring.segmentation import SegmentationScorer

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_outlined(tmp_path_factory.mktemp("outlined"), count=12)


def test_a_small_unet_learns_and_its_checkpoint_repeats_its_scores(folder, tmp_path):
    settings = {"data.path": folder, "model.widths": [16, 16, 16], "data.crops.crop_px": 64, "int8": True}
    trained = zoo.train(
        "unet", settings | {"trainer.max_epochs": 2, "optimizer.lr": 0.02}, tmp_path / "train"
    )
    assert trained.metrics["ap50"] > 0.7

    evaluated = zoo.evaluate(trained.checkpoint, {"data.path": folder}, tmp_path / "evaluate")
    scores = [result.tables["predictions"].select("sample", "ap50") for result in (trained, evaluated)]
    assert scores[0].join(scores[1], ["sample", "ap50"]).height == scores[0].height
    assert "The worst images" in (evaluated.folder / "report.html").read_text("utf-8")

    model, inputs = (
        zoo.load(trained.checkpoint, device="cpu"),
        np.float32(ellipses(0, (64, 64), 20) > 0)[None, None],
    )
    assert 1e-4 < np.abs(model.runtime(inputs) - model.module.run(inputs)).mean() < 0.1


def test_tuning_drops_debris_that_the_labels_leave_out():
    images, truths = [], []
    for seed in range(3):
        truth = np.pad(ellipses(seed, (120, 120), 24, tries=12), ((0, 40), (0, 0)))
        debris = np.pad(ellipses(seed, (30, 110), 8, tries=4), ((125, 5), (5, 5)))
        images.append(stained(truth + debris))
        truths.append(truth)
    model = zoo.load("unet.nuclei")
    model.candidates = {"area": (0.01, 0.3, 5.0)}
    tuned = SegmentationScorer().tune(model, Samples(images, pl.DataFrame({"sample": list("abc")}), truths))
    assert tuned["area"] == 0.3


@pytest.mark.parametrize(
    ("heads_epochs", "deep_epochs", "learning"),
    [
        (1, 1, set()),
        (0, 1, {"layer3", "layer4"}),
        (0, 0, {"conv1", "bn1", "layer1", "layer2", "layer3", "layer4"}),
    ],
)
def test_mask_rcnn_unfreezes_in_stages(folder, heads_epochs, deep_epochs, learning):
    data = SegmentationData(path=str(folder), batch_size=2, steps_per_epoch=2, crops={"crop_px": 64})
    data = data.for_split(Split(np.arange(4), np.arange(4, 6)))
    network = MaskRcnn(data.input_shape, data.n_outputs, backbone="resnet10t", width=8, mask_px=56)
    task = Detection(network, data.input_shape, data.n_outputs, heads_epochs, deep_epochs)
    task.make_optimizer = partial(torch.optim.AdamW, weight_decay=1.0)
    body = network.detector.backbone.body
    before = {name: weight.clone() for name, weight in body.named_parameters()}
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    Trainer(max_epochs=1, accelerator="cpu", num_sanity_val_steps=0, **quiet).fit(task, datamodule=data)
    changed = {
        name.split(".")[0] for name, weight in body.named_parameters() if not weight.equal(before[name])
    }
    assert changed == learning
