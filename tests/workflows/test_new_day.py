"""An image classifier that was trained with the defaults, on another day's pictures."""

import numpy as np
import onnxruntime
import pytest
import tifffile
from scipy.ndimage import gaussian_filter

import zoo
from zoo.datamodules.images import ImageData
from zoo.pretrained.classifier import probabilities_of
from zoo.stats.splits import Split

pytestmark = pytest.mark.slow
QUICK = {"trainer.max_epochs": 12, "data.batch_size": 16, "model.widths": [8, 16], "model.dense_size": 32}


def draw_cells(count, seed, radius=5.0, level=200.0, background=100.0, noise=4.0):
    """(count, 1, 20, 20)"""
    rng = np.random.default_rng(seed)
    sizes, levels = rng.lognormal(0, 0.06, (2, count, 1, 1, 1))
    discs = 1 / (1 + np.exp(2 * (np.hypot(*np.ogrid[-9.5:10, -9.5:10]) - radius * sizes)))
    return (background + level * levels * discs + rng.normal(0, noise, discs.shape)).astype("f4")


def write_classes(folder, runs=8, **classes):
    for label, cells in classes.items():
        for number, cell in enumerate(cells):
            (run := folder / label / f"run{number % runs}").mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(run / f"{number}.tif", cell, photometric="minisblack")
    return str(folder)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sizes")
    path = write_classes(folder / "cells", large=draw_cells(64, 0, radius=7), small=draw_cells(64, 1))
    return zoo.train("morphology_cnn", QUICK | {"data.path": path, "refit": False}, folder / "out")


@pytest.mark.parametrize(
    "change",
    [
        lambda cells: cells * 0.8,
        lambda cells: cells * 1.25 + 300,
        lambda cells: gaussian_filter(cells, 0.7, axes=(2, 3)),
        lambda cells: cells + np.random.default_rng(0).normal(0, 8, cells.shape),
    ],
    ids=["dim", "bright and offset", "blurred", "noisy"],
)
def test_another_day_changes_no_verdict_and_raises_no_flag(trained, change):
    cells = np.concatenate([draw_cells(100, 2, radius=7), draw_cells(100, 3)])
    table = zoo.load(trained.checkpoint).predict(change(cells))
    assert np.mean(table["prediction"].to_numpy() == np.repeat(["large", "small"], 100)) >= 0.97
    assert table["out_of_range"].mean() <= 0.05


def test_shuffled_blank_and_foreign_pictures_are_out_of_range(trained):
    model, cells, rng = zoo.load(trained.checkpoint), draw_cells(40, 2), np.random.default_rng(0)
    shuffled = rng.permuted(cells.reshape(40, -1), axis=1).reshape(cells.shape)
    clouds = 100 + 300 * gaussian_filter(rng.normal(size=cells.shape), 2, axes=(2, 3))
    for pictures in (shuffled, np.full_like(cells, 100), draw_cells(40, 2, level=0), clouds):
        assert model.predict(pictures)["out_of_range"].mean() >= 0.95


def test_the_graph_and_the_module_normalise_and_calibrate_alike(trained):
    model, cells = zoo.load(trained.checkpoint), 3 * draw_cells(5, 2, radius=6)
    session = onnxruntime.InferenceSession(trained.checkpoint / "model.onnx")
    probabilities, embeddings = session.run(["output", "embedding"], {"input": cells})
    assert probabilities == pytest.approx(probabilities_of(model.predict(cells / 3)), abs=1e-4)
    assert embeddings == pytest.approx(model.embed(cells / 3), abs=1e-4)
    assert probabilities == pytest.approx(model.module.run(cells), abs=1e-4)
    assert session.run(None, {"input": cells[..., 2:, 2:]})[0].shape == (5, 2)
    assert model.spec.task["temperature"] != 1
    assert trained.metrics["expected_calibration_error"] <= 0.05
    assert "Reliability diagram" in (trained.folder / "report.html").read_text("utf-8")


def test_classes_that_differ_in_a_markers_level_alone_are_learnt_and_the_card_says_so(tmp_path):
    path = write_classes(tmp_path / "cells", high=draw_cells(48, 0, level=300), low=draw_cells(48, 1))
    result = zoo.train("morphology_cnn", QUICK | {"data.path": path, "refit": False}, tmp_path / "out")
    assert result.metrics["accuracy"] > 0.9
    assert zoo.load(result.checkpoint).spec.task["intensities"] == ["above_background"]
    assert "absolute level above the background is kept" in (result.checkpoint / "README.md").read_text()


def test_with_two_runs_a_class_it_is_calibrated_on_random_cells_and_says_so(tmp_path):
    path = write_classes(
        tmp_path / "cells", runs=2, large=draw_cells(40, 0, radius=7), small=draw_cells(40, 1)
    )
    settings = QUICK | {"data.path": path, "refit": False, "trainer.max_epochs": 2}
    result = zoo.train("morphology_cnn", settings, tmp_path / "out")
    runs = dict(result.tables["splits"].group_by("subset").agg("group").rows())
    assert set(runs["validation"]) <= set(runs["train"])
    assert not set(runs["test"]) & set(runs["train"])
    assert "temperature" in zoo.load(result.checkpoint).spec.task
    assert "held out at random" in (result.checkpoint / "README.md").read_text("utf-8")


def stain(**marker):
    return np.concatenate([draw_cells(40, 5), draw_cells(40, 6, **marker)], axis=1)


PHASE = {"level": 2, "background": 0, "noise": 0.02}


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (draw_cells(40, 0, **PHASE), draw_cells(40, 1, radius=7, **PHASE), ["above_background"]),
        (draw_cells(40, 0, level=0), draw_cells(40, 1, level=0, background=140), ["absolute"]),
        (1.2 * draw_cells(40, 0), draw_cells(40, 1, radius=7), ["relative"]),
        (stain(), stain(level=260), ["relative", "above_background"]),
    ],
    ids=["phase", "a marker that fills the picture", "a brighter day for one class", "a weak marker"],
)
def test_a_level_is_kept_only_where_it_is_the_measurement(first, second, expected, tmp_path):
    data = ImageData(path=write_classes(tmp_path / "cells", a=first, b=second), reads_only=True)
    assert data.for_split(Split(np.arange(80))).choose_intensities(None) == expected


def test_intensities_for_other_channels_are_refused(tmp_path):
    path = write_classes(tmp_path / "cells", a=draw_cells(8, 0), b=draw_cells(8, 1))
    with pytest.raises(zoo.UserError, match="2 entries, for 1 channel"):
        zoo.train("morphology_cnn", {"data.path": path, "data.intensity": ["relative"] * 2}, tmp_path / "out")


def test_the_shipped_classifier_of_masks_is_calibrated_and_flags_few_ordinary_cells():
    model = zoo.load("morphology_cnn.hl60_sim")
    cells = ImageData(path=None, seed=5, simulated_cells=200, encoder=model.encoder, reads_only=True).samples
    assert model.spec.task["temperature"] != 1
    assert "novelty" in model.spec.thresholds
    assert model.table(cells)["out_of_range"].mean() <= 0.05


def test_the_shipped_classifier_takes_a_brighter_day_and_refuses_shuffled_cells(real_data):
    model, files = zoo.load("morphology_cnn.jurkat"), sorted(real_data.glob("holography/jurkat/*/*.tif"))
    cells = np.array([model.encoder.read(file).inputs[0] for file in files[::40]], np.float32)
    plain, bright = model.predict(cells), model.predict(1.25 * cells + 50)
    assert probabilities_of(bright) == pytest.approx(probabilities_of(plain), abs=1e-3)
    assert bright["out_of_range"].mean() <= 0.05
    shuffled = np.random.default_rng(0).permuted(cells.reshape(len(cells), 2, -1), axis=2)
    assert model.predict(shuffled.reshape(cells.shape))["out_of_range"].all()
