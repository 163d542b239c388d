"""Neither the names nor the order of files, rows and columns may change what a model says."""

import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
import pytest
import tifffile
from polars.testing import assert_frame_equal

import zoo
from tests import tiny
from tests.outlines import ellipses, stained

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cli")]
SEEDS = range(2)
IMAGE_TRAINING = {"trainer.max_epochs": 1, "data.batch_size": 4}


def shuffle_table(table, seed):
    """With its rows and columns in another order; and where each row came from."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(table.height)
    return table[rows].select(rng.permutation(table.columns).tolist()), rows


def rename_files(folder, copy, seed):
    """Copies the files, and the runs that they lie in, under random names. Gives each new name's old one."""
    rng, runs, old_names = np.random.default_rng(seed), {}, {}
    for path in sorted(Path(folder).rglob("*.tif")):
        label, run, _ = path.relative_to(folder).parts
        new = Path(copy, label, runs.setdefault(run, f"é {rng.integers(1e6)}"), f"{rng.integers(1e9)}.tif")
        new.parent.mkdir(parents=True, exist_ok=True)
        old_names[str(shutil.copy(path, new))] = str(path)
    return old_names


@pytest.fixture(scope="module")
def table_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    data = tiny.saved(tiny.feature_table(signal=1), folder / "cells.csv")
    return zoo.train("logistic", {"data.path": data}, folder / "model").checkpoint


@pytest.fixture(scope="module")
def image_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    data = tiny.write_images(folder / "cells", 16)
    return zoo.train("morphology_cnn", IMAGE_TRAINING | {"data.path": data}, folder / "model").checkpoint


@pytest.mark.parametrize("seed", SEEDS)
def test_a_table_may_be_shuffled_for_predict_and_explain(table_model, seed):
    table = tiny.feature_table(seed=seed + 1)
    shuffled, rows = shuffle_table(table, seed)
    paths = [tiny.saved(table, "a.csv"), tiny.saved(shuffled, "b.csv")]
    first, second = (zoo.predict(table_model, path, output=f"predicted_{path.stem}").tables for path in paths)
    assert_frame_equal(
        first["predictions"].drop("file", "sample")[rows],
        second["predictions"].drop("file", "sample"),
        check_column_order=False,  # keys keep the table's order
    )
    assert_frame_equal(first["shares"], second["shares"])
    first, second = (
        zoo.explain(table_model, {"data.path": path, "samples": 5}, f"explained_{path.stem}")
        for path in paths
    )
    assert_frame_equal(first.tables["attributions"], second.tables["attributions"])


def test_an_export_does_not_depend_on_the_order_of_the_training_table(table_model):
    zoo.train(
        "logistic", {"data.path": tiny.saved(shuffle_table(tiny.feature_table(signal=1), 0)[0])}, "other"
    )
    inputs = tiny.feature_table(seed=1).select("noise", "size", "texture").to_numpy().astype(np.float32)
    first, second = (
        onnxruntime.InferenceSession(zoo.export(model, output=name).folder / "model.onnx").run(
            None, {"input": inputs}
        )
        for model, name in ((table_model, "a"), ("other", "b"))
    )
    assert np.allclose(first, second, atol=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_images_may_be_renamed_for_predict_and_explain(image_model, seed):
    old_names = rename_files(tiny.write_images("cells", 8, seed=seed + 1), "renamed", seed)
    first, second = (
        zoo.predict(image_model, name, output=f"predicted_{name}").tables["predictions"].drop("sample")
        for name in ("cells", "renamed")
    )
    assert_frame_equal(
        first.sort("file"), second.with_columns(pl.col("file").replace(old_names)).sort("file")
    )
    settings = {"samples": 2, "method": "grad_cam"}
    first, second = (
        zoo.explain(image_model, settings | {"data.path": name}, f"explained_{name}").tables["explained"]
        for name in ("cells", "renamed")
    )
    assert first["file"].equals(second["file"].replace(old_names))
    assert np.allclose(*(np.load(f"explained_{name}/attributions.npy") for name in ("cells", "renamed")))


@pytest.mark.parametrize("seed", SEEDS)
def test_images_may_be_renamed_for_evaluate(image_model, seed):
    rename_files(tiny.write_images("cells", 16, seed=seed + 1), "renamed", seed)
    first, second = (
        zoo.evaluate(image_model, {"data.path": name}, f"scored_{name}").metrics
        for name in ("cells", "renamed")
    )
    assert first["held_out"]
    assert first == second


def test_images_may_be_renamed_for_training(image_model):
    rename_files(tiny.write_images("cells", 16), "renamed", 0)
    other = zoo.train("morphology_cnn", IMAGE_TRAINING | {"data.path": "renamed"}, "out").checkpoint
    assert len({(folder / "weights.safetensors").read_bytes() for folder in (image_model, other)}) == 1


@pytest.mark.parametrize("seed", SEEDS)
def test_a_segmenters_count_survives_a_gain_an_offset_and_a_mirror(seed):
    image = stained(ellipses(seed), seed)
    Path("fields").mkdir()
    for place, variant in enumerate([image, image * 7, image + 5000, image[::-1], image.T]):
        tifffile.imwrite(f"fields/{place}.tif", variant)
    counts = zoo.predict("unet.nuclei", "fields", output="out").tables["predictions"]["count"]
    assert counts.to_list() == [counts[0]] * 5
    assert counts[0] > 5
