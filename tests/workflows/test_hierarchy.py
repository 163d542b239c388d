"""qpm_net as a tree, voting over views, and phase maps as training data."""

from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
import pytest
import tifffile
import torch

import zoo
from tests.holograms import mass_pg, sphere

pytestmark = pytest.mark.slow

# The area tells a from the rest, and the fractal dimension b from c. With both, noise is learnt too.
MEANS = {"a": (6, 0), "b": (0, -0.6), "c": (0, 0.6), "d": (-3, 0)}
NOISE = ("extent", "solidity", "circularity", "fill_ratio", "vertex_density")


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def views(classes="abc", runs=4, cells=10, name="views.csv"):
    rng = np.random.default_rng(0)
    rows = [
        (label, f"run{run}", cell, view, *rng.normal(MEANS[label]), *rng.normal(size=len(NOISE)))
        for label in classes
        for run in range(runs)
        for cell in range(cells)
        for view in range(7)
    ]
    columns = ["label", "run", "cell_id", "view", "area_um2", "fractal_dimension", *NOISE]
    pl.DataFrame(rows, columns, orient="row").write_csv(name)
    return name


def trained(output="out", path=None, **settings):
    given = {key.replace("__", "."): value for key, value in settings.items()}
    return zoo.train("qpm_net", {"data.path": path or views(), "trainer.max_epochs": 8} | given, output)


@pytest.fixture(scope="module")
def derived(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tree")
    return trained(folder / "out", views(name=folder / "views.csv"))


def test_the_tree_and_each_nodes_features_follow_the_data(derived):
    hierarchy = derived.metrics["hierarchy"]
    assert hierarchy["tree"] == [["b", "c"], "a"]
    root, pair = hierarchy["nodes"]
    assert root["feature_set"] != "fractal"
    assert pair["feature_set"] != "conventional"
    assert root["by_feature_set"]["fractal"]["views"]["accuracy"] < 0.7
    assert pair["by_feature_set"]["conventional"]["views"]["accuracy"] < 0.6
    assert pair["scores"] == pair["by_feature_set"][pair["feature_set"]]
    path = root["scores"]["cells"]["recall"]["b + c"] * pair["scores"]["cells"]["recall"]["b"]
    assert hierarchy["overall_probability"]["b"] == pytest.approx(path)
    assert (derived.folder / "report.html").read_text("utf-8").count("t-SNE of") == 2 * 2  # caption and alt


def test_voting_beats_single_views(derived):
    assert derived.metrics["voting"]["balanced_accuracy"] > derived.metrics["balanced_accuracy"] + 0.08
    cells = derived.tables["predictions"].unique(["label", "cell"])
    assert (cells["cell_prediction"] == cells["label"]).mean() == derived.metrics["voting"]["accuracy"]


def test_the_tree_is_one_checkpoint_that_predicts_and_exports(derived, cli):
    model, table = zoo.load(derived.checkpoint), pl.read_csv(views())
    inputs = table.select(model.encoder.channels).to_numpy().astype(np.float32)
    cli("predict", derived.checkpoint, "views.csv", "min_confidence=0.7", "-o", "predicted")
    predictions = pl.read_csv("predicted/predictions.csv")
    probabilities = predictions.select("^probability_.*$").to_numpy()
    assert probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert np.array_equal(predictions["prediction"] == "undecided", probabilities.max(axis=1) < 0.7)
    assert pl.read_csv("predicted/shares.csv")["predicted"].sum() == 120
    for kind in ("onnx", "torch"):
        cli("export", derived.checkpoint, f"format={kind}", "-o", kind)
    (exported,) = onnxruntime.InferenceSession("onnx/model.onnx").run(None, {"input": inputs})
    assert exported == pytest.approx(probabilities, abs=1e-5)


def test_a_given_tree_may_have_names_and_wide_nodes_and_its_nodes_see_their_set_alone(cli, metrics):
    words = [
        "experiment=qpm_net",
        f"data.path={views('abcd', cells=4)}",
        "trainer.max_epochs=2",
        "preset=paper",
    ]
    cli("train", *words, "model.tree=[a,{rest:[b,c,d]}]", "model.feature_set=fractal", "-o", "out")
    assert [node["node"] for node in metrics("out")["hierarchy"]["nodes"]] == ["a or rest", "b or c or d"]
    assert "rest" in metrics("out")["rare"]["targets"]
    model, table = zoo.load("out/checkpoint"), pl.read_csv("views.csv")
    assert model.voting == "majority"
    changed = [
        model.predict(table.with_columns(pl.col(name) + 1))["probability_b"]
        for name in ("extent", "fill_ratio")
    ]
    assert [own.equals(model.predict(table)["probability_b"]) for own in changed] == [True, False]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model.tree": ["a", ["b", "e"]]}, "no class 'e'"),
        ({"model.tree": ["a", "b"]}, "each class once, but not so c"),
        ({"model.tree": ["a", ["a", "b", "c"]]}, "each class once, but not so a"),
        ({"model.tree": "oak"}, "nested classes"),
        ({"model.feature_set": ["fractal"]}, "for the 2 nodes"),
        ({"model.feature_set": "fractal", "model.tree": "flat"}, "nodes of a tree"),
        (
            {"model.feature_set": "fractal", "model.tree": "derived", "data.features": ["extent"]},
            "conventional features only",
        ),
        ({"prevalence": 5}, "prevalence=5"),
    ],
)
def test_a_wrong_setting_is_explained(settings, message):
    with pytest.raises(zoo.UserError, match=message):
        trained(**settings)


@pytest.mark.parametrize("settings", [{"split.by_group": False}, {"data.group": None}])
def test_a_cells_views_never_straddle_a_split(settings):
    result = zoo.crossval("logistic", {"data.path": views(), "workers": 1, "audit": False} | settings, "out")
    assert result.tables["predictions"].n_unique(["label", "cell", "fold"]) == 120


def test_fine_tuning_on_more_classes_keeps_the_nodes_that_remain(derived):
    child = trained(path=views("abcd", runs=2, cells=4), init=derived.checkpoint, optimizer__lr=1e-9)
    old, new = (zoo.load(result.checkpoint).module.network.layers for result in (derived, child))
    place = [node.question for node in new.nodes].index("b or c")
    assert torch.allclose(new.output_weight[place], old.output_weight[1], atol=1e-5)


def write_maps():
    """Small and large cells, each a stack of two views."""
    rng = np.random.default_rng(0)
    for label, radius in (("small", 10), ("large", 15)):
        for run in range(3):
            Path("maps", label, f"run{run}").mkdir(parents=True)
            for cell in range(3):
                stack = sphere((48, 48), radius_px=radius + rng.random()) + rng.normal(0, 0.02, (2, 48, 48))
                tifffile.imwrite(f"maps/{label}/run{run}/cell{cell}.tif", stack.astype(np.float32))
    return "maps"


def test_phase_maps_in_folders_train_and_predict_in_pixels_or_in_units():
    in_pixels = zoo.train("logistic", {"data.path": write_maps()}, "pixels")
    assert in_pixels.metrics["voting"]["accuracy"] == 1
    assert "area_px" in zoo.load(in_pixels.checkpoint).encoder.features
    assert zoo.load(in_pixels.checkpoint).predict("maps/large/run0/cell0.tif")["prediction"][0] == "large"

    optics = {"data.pixel_size_um": 0.2, "data.wavelength_nm": 532}
    encoder = zoo.load(zoo.train("logistic", {"data.path": "maps"} | optics, "units").checkpoint).encoder
    tifffile.imwrite("cell.tif", sphere())
    mass = encoder.accept("cell.tif").inputs[0, encoder.features.index("dry_mass_pg")]
    assert mass == pytest.approx(mass_pg(sphere()))
    with pytest.raises(zoo.UserError, match=r"data\.wavelength_nm"):
        zoo.train("logistic", {"data.path": "maps", "data.pixel_size_um": 0.2}, "half")


def test_cell_lines_are_told_apart(real_data):
    result = zoo.train("qpm_net", {"data.path": real_data / "holography/cell_lines"}, "out")
    assert result.metrics["samples"] == 275
    assert result.metrics["balanced_accuracy"] > 0.83
