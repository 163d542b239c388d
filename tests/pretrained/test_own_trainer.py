"""A loaded model in a user's own Lightning script."""

import json
from functools import partial
from pathlib import Path

import lightning
import numpy as np
import polars as pl
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

import zoo
from tests import tiny
from tests.outlines import write_outlined
from zoo.datamodules.tracks import TrackData
from zoo.io.images import read_image, read_labels

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cli"), pytest.mark.filterwarnings("ignore")]


def loader(x, y, batch_size=16):
    return DataLoader(TensorDataset(torch.as_tensor(x), torch.as_tensor(y)), batch_size)


def quiet_trainer(max_epochs=1, **settings):
    lightning.seed_everything(0, verbose=False)
    quiet = dict.fromkeys(
        ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
    )
    return lightning.Trainer(max_epochs=max_epochs, accelerator="cpu", **quiet | settings)


def probabilities(table):
    return table.select(pl.selectors.starts_with("probability_")).to_numpy()


def typical_rows(model, count=96):
    """Raw rows within the training range, and classes that only their first feature tells."""
    lowest, highest = np.array(model.spec.input_range)[
        :, list(map(model.encoder.channels.index, model.features))
    ]
    shares, classes = np.random.default_rng(0).uniform(0.2, 0.25, (count, len(lowest))), np.arange(count) % 3
    shares[:, 0] = 0.1 + 0.3 * classes
    return lowest + shares * (highest - lowest), classes


def test_the_default_trainer_tunes_on_raw_rows_and_saves_no_old_claims():
    model = zoo.load("qpm_net.mcf7")
    assert model.features != model.encoder.channels
    x, y = typical_rows(model)
    before, data = probabilities(model.predict(x)), loader(x, y)
    lightning.seed_everything(0, verbose=False)
    trainer = lightning.Trainer(max_epochs=12, accelerator="cpu")
    assert torch.cat(trainer.predict(model.module, data)).numpy() == pytest.approx(before, abs=1e-4)
    trainer.validate(model.module, data)
    assert model.spec.scores, "only training makes them stale"

    model.module.make_optimizer = partial(torch.optim.AdamW, lr=0.03)
    trainer.fit(model.module, data, data)
    after = model.predict(x)
    accuracy = (probabilities(after).argmax(axis=1) == y).mean()
    assert accuracy > 0.9 > 0.7 > (before.argmax(axis=1) == y).mean()
    assert trainer.test(model.module, data, ckpt_path="best")[0]["test_accuracy"] == pytest.approx(accuracy)
    assert trainer.validate(model.module, loader(model.preprocess(x), y)) == trainer.validate(
        model.module, data
    )
    assert "corrected_share" not in model.shares(after["prediction"])

    saved = zoo.load(model.save("tuned", source="my *own* plate"))
    assert probabilities(saved.predict(x)) == pytest.approx(probabilities(after), abs=1e-4)
    assert saved.embed(x) == pytest.approx(model.embed(x), abs=1e-3)
    assert (saved.spec.name, saved.spec.scores, saved.spec.training["init"]) == (
        "qpm_net.tuned",
        {},
        "qpm_net.mcf7",
    )
    card = Path("tuned/README.md").read_text("utf-8")
    assert r"96 samples of my \*own\* plate" in card
    assert zoo.load("qpm_net.mcf7").spec.training["source"] not in card
    scores = zoo.evaluate("tuned", {"data.path": (x, np.array(model.classes)[y])}).metrics
    assert (scores["trained_on"], scores["held_out"]) == (96, False)


def test_any_change_of_the_weights_is_followed():
    model = zoo.load("qpm_net.mcf7")
    x, _ = typical_rows(model)
    last = model.module.train().network.layers[-1]
    last.bias.data[1] += 1e3
    assert set(model.predict(x)["prediction"]) == {model.classes[1]}
    assert model.module.training
    model.module.network.layers[-1] = torch.nn.Linear(last.in_features, 5)
    with pytest.raises(zoo.UserError, match="with_classes"):
        model.predict(x)


def test_saving_replaces_nothing_unasked():
    model = zoo.load("svm.scatter_sim")
    assert zoo.load(model.save("copy")).spec == model.spec
    with pytest.raises(zoo.UserError, match="overwrite=True"):
        model.save("copy")
    zoo.load("copy").save("copy", licence="CC0", overwrite=True)
    assert zoo.load("copy").spec.training["licence"] == "CC0"
    zoo.load("qpm_net.mcf7").save("copy", overwrite=True)
    Path("copy/notes.txt").touch()
    with pytest.raises(zoo.UserError, match=r"notes\.txt"):
        model.save("copy", overwrite=True)
    assert zoo.load("copy").spec.name == "qpm_net.mcf7"


@pytest.mark.parametrize(
    ("name", "x", "y", "message"),
    [
        ("qpm_net.mcf7", np.ones((4, 5)), np.zeros(4), "takes rows of"),
        ("qpm_net.mcf7", np.full((4, 38), np.nan), np.zeros(4), "NaN"),
        ("qpm_net.mcf7", np.ones((4, 38)), np.arange(4), "with_classes"),
        ("gru.hl60_sim", np.ones((4, 30, 2)), np.zeros(4), "preprocess"),
        ("unet.nuclei", np.ones((2, 32, 32)), np.full((2, 32, 32), 0.5), "label image"),
    ],
)
def test_a_batch_that_is_not_understood_is_refused(name, x, y, message):
    with pytest.raises(zoo.UserError, match=message):
        quiet_trainer().fit(zoo.load(name).module, loader(x, y))


def test_an_image_classifier_gets_other_classes():
    shipped = zoo.load("morphology_cnn.jurkat")
    model = shipped.with_classes(["new", shipped.classes[2]])
    x = np.random.default_rng(0).integers(500, 700, (4, 2, 44, 36)).astype(np.uint16)
    logits = [own.module(own.preprocess(x)).detach().numpy() for own in (shipped, model)]
    assert logits[1][:, 1] == pytest.approx(logits[0][:, 2], abs=1e-4)
    named = DataLoader(list(zip(x, model.classes * 2, strict=True)), 4)
    (trainer := quiet_trainer()).fit(model.module, named)
    found = probabilities(model.predict(x))
    assert trainer.predict(model.module, named)[0].numpy() == pytest.approx(found, abs=1e-5)
    assert probabilities(zoo.load(model.save("two")).predict(x)) == pytest.approx(found, abs=1e-4)
    assert shipped.spec.scores
    assert "temperature" not in Path("two/model.json").read_text("utf-8")
    with pytest.raises(zoo.UserError, match="init="):
        zoo.load("qpm_net.neuroblastoma_sim").with_classes(["a", "b"])


@pytest.mark.parametrize("is_the_models_own", [True, False])
def test_a_datamodule_takes_the_models_preprocessing_and_classes(is_the_models_own):
    lightning.seed_everything(0, verbose=False)
    model, tracks = zoo.load("gru.hl60_sim").with_classes(["b", "a"]), tiny.track_table(cells=64)
    data = TrackData(path=str(tiny.saved(tracks)), points=7, batch_size=8)
    data = model.datamodule(tracks.to_pandas(), batch_size=8) if is_the_models_own else data
    model.module.make_optimizer = partial(torch.optim.AdamW, lr=0.01)
    (trainer := quiet_trainer(8)).fit(model.module, data)
    assert trainer.test(model.module, data)[0]["test_accuracy"] == 1
    assert not set(data.groups[data.test]) & set(data.groups[data.split.seen])
    predicted = model.predict(tracks)
    assert predicted["prediction"].to_list() == ["a", "b"] * 32
    assert torch.cat(trainer.predict(model.module, data)).numpy() == pytest.approx(
        probabilities(predicted), abs=1e-5
    )
    with pytest.raises(zoo.UserError, match="with_classes"):
        trainer.fit(zoo.load("gru.hl60_sim").module, data)


def test_a_tuned_forecaster_moves_and_loses_its_intervals():
    model = zoo.load("growth_cnn.melanoma")
    wells = tiny.curve_table(8).with_columns(cell_line=pl.lit("WM983b"), hours=pl.col("hours") + 48)
    before, x = model.predict(wells), model.preprocess(wells)
    y = 2 * before["prediction"].to_numpy().reshape(8, -1)
    y[:, -3:] = np.nan
    model.module.make_optimizer = partial(torch.optim.AdamW, lr=0.01)
    quiet_trainer(10).fit(model.module, loader(x, y))
    after = zoo.load(model.save("tuned")).predict(wells)
    assert (after["prediction"] / before["prediction"]).median() > 1.2
    assert (before["lower"].count(), after["lower"].count()) == (len(before), 0)
    assert json.loads(Path("tuned/model.json").read_bytes())["thresholds"] == {}
    quiet_trainer().fit(model.module, model.datamodule(wells))
    assert zoo.load("tuned").trained_on(model.encoder.accept(wells)).all()


@pytest.mark.parametrize("name", ["unet.nuclei", "unet.channel", "unet.spheroid", "mask_rcnn.channel"])
def test_a_segmenter_learns_from_raw_images_and_label_images(name):
    model, folder = zoo.load(name), write_outlined(Path("outlined"), count=2)
    x = np.stack([read_image(path)[0] for path in sorted(folder.glob("images/*"))])
    y = np.stack([read_labels(path) for path in sorted(folder.glob("masks/*"))])
    encoded = model.preprocess(x[0]).numpy()
    before = model.module.run(encoded)
    (trainer := quiet_trainer()).fit(model.module, loader(x, y), loader(x, y))
    assert np.isfinite(trainer.callback_metrics["val_loss"])
    assert (model.runtime, model.checkpoint) == (model.module.run, None)
    if name == "unet.nuclei":
        assert not np.allclose(model.runtime(encoded), before)
        assert np.array_equal(trainer.predict(model.module, loader(x, y))[0], model.predict(list(x)))
        assert zoo.load(model.save("tuned")).runtime(encoded) == pytest.approx(
            model.runtime(encoded), abs=1e-3
        )
