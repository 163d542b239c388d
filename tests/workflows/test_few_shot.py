"""Learning from a few labelled cells."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import zoo
from tests import tiny
from tests.cells import draw_cell, draw_cells, write_cells
from zoo.models.few_shot import FewShotClassifier
from zoo.processing.encoders.descriptors import DescriptorEncoder
from zoo.processing.encoders.images import ImageEncoder


def train(folder, images, labels, **overrides):
    settings = {"data.path": str(write_cells(folder / "cells", images, labels)), "split.test": 0}
    return zoo.load(zoo.train("few_shot", settings | overrides, folder / "trained").checkpoint)


def accuracy(model, images, labels):
    return (model.predict(images)["prediction"].to_numpy() == labels).mean()


def encoder_for(images):
    side = list(images.shape[2:])
    return DescriptorEncoder.suiting(ImageEncoder(images.shape[1], side, side), images)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train(tmp_path_factory.mktemp("few"), *draw_cells(10, 0, level=-300))


@pytest.mark.slow
def test_ten_cells_a_class_are_enough_on_another_day_too(model):
    images, labels = draw_cells(15, 1, level=-300)
    assert accuracy(model, images, labels) >= 0.95
    probabilities = model.predict(images).select("^probability_.*$").to_numpy()
    for changed in (0.8 * images, 1.25 * images + 200):
        assert model.predict(changed).select("^probability_.*$").to_numpy() == pytest.approx(
            probabilities, abs=0.01
        )
    noise = np.random.default_rng(0).normal(0, 10, images.shape)
    assert accuracy(model, gaussian_filter(images + noise, 0.7, axes=(2, 3)), labels) >= 0.95


@pytest.mark.slow
def test_pictures_without_such_a_cell_are_out_of_range(model):
    images, rng = draw_cells(15, 1, level=-300)[0], np.random.default_rng(0)
    shuffled = rng.permuted(images.reshape(len(images), 3, -1), axis=2).reshape(images.shape)
    assert model.predict(images)["out_of_range"].mean() <= 0.1
    for odd in (shuffled, np.full_like(images, 1000), draw_cells(5, 1, level=300)[0]):
        assert model.predict(odd)["out_of_range"].mean() >= 0.95


@pytest.mark.slow
def test_a_markers_level_is_kept_where_it_is_the_measurement(tmp_path):
    rng, labels = np.random.default_rng(0), np.repeat(["dim", "bright"], 20)
    images = np.stack(
        [draw_cell("round", rng, channels=1) * (3 if name == "bright" else 1) for name in labels]
    )
    model = train(tmp_path, images[::2], labels[::2])
    assert accuracy(model, images[1::2], labels[1::2]) == 1
    assert "absolute level" in model.checkpoint.folder.joinpath("README.md").read_text("utf-8")


@pytest.mark.slow
def test_a_named_backbone_votes_and_must_still_be_the_same(tmp_path):
    backbone = tiny.write_backbone(tmp_path / "backbone")
    model = train(tmp_path, *draw_cells(6, 0), **{"model.backbone": str(backbone)})
    images, labels = draw_cells(5, 1)
    assert accuracy(model, 1.25 * images + 50, labels) >= 0.9
    assert model.encoder(images)[:, model.encoder.embedding].shape == zoo.load(backbone).embed(images).shape
    assert "of the vote" in model.checkpoint.folder.joinpath("README.md").read_text("utf-8")
    for changes, problem in (
        ({"backbone_sha256": "0"}, "has changed"),
        ({"backbone": str(tmp_path / "moved")}, "is gone"),
        ({"backbone": "timm/test_resnet.r160_in1k"}, "not on this computer"),
    ):
        with pytest.raises(zoo.UserError, match=problem):
            replace(model.encoder, **changes)(images)


@pytest.mark.parametrize("embedding_tells", [True, False])
def test_an_embedding_gets_the_vote_that_it_earns(embedding_tells):
    rng, labels = np.random.default_rng(0), np.arange(240) % 3
    values = rng.normal(size=(240, 40))
    values[:, 20 * embedding_tells + np.arange(3)] += 3 * np.eye(3)[labels]
    fitted = FewShotClassifier().fit(values[:90], labels[:90], embedding=range(20, 40))
    assert fitted.shares_[-1] > 0.6 if embedding_tells else fitted.shares_[-1] < 0.2
    assert (fitted.predict(values[90:]) == labels[90:]).mean() > 0.85


@pytest.mark.parametrize(("level", "side", "channels"), [(300, 24, 1), (-300, 150, 5)])
def test_the_middle_cell_is_outlined_whatever_its_stain_and_neighbours(level, side, channels):
    images, labels = draw_cells(4, 2, level=level, side=side, channels=channels)
    encoder = encoder_for(images)
    measured = dict(zip(encoder.channels, encoder(images).T, strict=True))
    assert encoder.outlined_sign == np.sign(level)
    drawn_ratios = np.where(labels == "long", 1.25 / 0.7, 1)
    assert np.exp(measured["shape_feret_ratio"]) == pytest.approx(drawn_ratios, rel=0.15)
    assert 160 * np.exp(measured["size_area"] / 2) == pytest.approx(np.full(12, 35), abs=8)


def test_descriptors_depend_neither_on_the_batch_nor_much_on_the_orientation():
    images, _ = draw_cells(4, 3)
    encoder = encoder_for(images)
    measured = encoder(images)
    assert encoder(images[5:6])[0] == pytest.approx(measured[5], abs=1e-2)
    turned = encoder(np.rot90(images, axes=(2, 3)))
    assert np.median(np.abs(turned - measured) / (measured.std(axis=0) + 1e-6)) < 0.1


def test_pictures_without_a_cell_give_finite_descriptors():
    images = np.zeros((4, 2, 9, 9), np.float32)
    images[1], images[2, 0, 0, 0], images[3] = 65535, 1e6, np.random.default_rng(0).normal(0, 1e-9, (2, 9, 9))
    assert np.isfinite(encoder_for(images).encode_views(images)).all()


def test_held_out_probabilities_do_not_flatter_what_only_the_group_tells():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(20), 5)
    values = rng.normal(size=(20, 60))[groups] + rng.normal(0, 0.2, (100, 60))
    fitted = FewShotClassifier().fit(values, groups % 2, groups)
    assert (fitted.held_out_.argmax(axis=1) == groups % 2).mean() < 0.75
    assert fitted.held_out_.max(axis=1).mean() < 0.75


def test_a_class_of_one_cell_can_be_learnt():
    values, labels = np.array([[0, 0], [0.1, 0], [0, 0.1], [5, 5.0]]), np.array(list("aaab"))
    assert FewShotClassifier().fit(values, labels).predict(values).tolist() == labels.tolist()
