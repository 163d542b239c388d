"""task=regression, through every verb."""

import numpy as np
import onnxruntime
import polars as pl
import pytest
import tifffile

import zoo
from zoo.assays.deformability.simulator.tracks import simulate_tracks
from zoo.stats.regression import regression_scores

REGRESSION = {"task": "regression", "data.label": "dose", "workers": 1}


def draw_cells(seed, wells=12, cells=25):
    """The dose follows from size, give or take 200, in a unit that is far from 1."""
    rng = np.random.default_rng(seed)
    size = rng.normal(10, 2, wells * cells)
    return pl.DataFrame(
        {
            "well": np.repeat([f"B{number + 1:02}" for number in range(wells)], cells),
            "size": size,
            "noise": rng.normal(size=len(size)),
            "dose": 1000 * size + rng.normal(0, 200, len(size)),
        }
    )


@pytest.fixture
def cells(tmp_path):
    draw_cells(0).write_csv(tmp_path / "cells.csv")
    return {"data.path": str(tmp_path / "cells.csv")}


@pytest.mark.slow
@pytest.mark.parametrize("model", ["logistic", "svm", "random_forest", "qpm_net"])
def test_a_table_model_estimates_new_labels_through_every_verb(model, cells, tmp_path):
    trained = zoo.train(model, REGRESSION | cells | {"refit": False}, tmp_path / "train")
    assert trained.metrics["r2"] > 0.85 > 0.05 > trained.metrics["baseline"]["r2"]

    (new := draw_cells(1)).write_csv(path := tmp_path / "new.csv")
    predicted = zoo.predict(trained.checkpoint, path, output=tmp_path / "predict").tables["predictions"]
    assert 0.85 < new["dose"].is_between(predicted["lower"], predicted["upper"]).mean() < 1
    scores = zoo.evaluate(trained.checkpoint, {"data.path": path}, tmp_path / "evaluate").metrics
    assert scores["mae"] == pytest.approx((predicted["prediction"] - new["dose"]).abs().mean(), rel=1e-3)

    graph = zoo.export(trained.checkpoint, output=tmp_path / "export").folder / "model.onnx"
    inputs = new.select(zoo.load(trained.checkpoint).encoder.channels).to_numpy().astype("f4")
    (exported,) = onnxruntime.InferenceSession(graph).run(["output"], {"input": inputs})
    np.testing.assert_allclose(exported[:, 0], predicted["prediction"], rtol=1e-4)

    explained = zoo.explain(trained.checkpoint, {"data.path": path, "samples": 5}, tmp_path / "explain")
    assert explained.tables["attributions"]["feature"][0] == "size"
    assert explained.metrics["additivity_error"] < 0.05


def test_crossval_gives_numbers_whatever_the_decimal_mark(cells, tmp_path):
    plain = zoo.crossval("logistic", REGRESSION | cells | {"audit": False}, tmp_path / "plain")
    draw_cells(0).write_csv(tmp_path / "german.csv", separator=";", decimal_comma=True)
    given = {"data.path": str(tmp_path / "german.csv"), "audit": False}
    assert zoo.crossval("logistic", REGRESSION | given, tmp_path / "german").metrics == plain.metrics
    predictions = pl.read_csv(plain.folder / "predictions.csv")
    np.testing.assert_allclose(predictions["label"], draw_cells(0)["dose"], rtol=1e-5)
    assert predictions.group_by("group").agg(pl.n_unique("fold"))["fold"].max() == 1
    assert plain.metrics["rmse"] == pytest.approx(200, rel=0.15)


@pytest.mark.slow
def test_a_model_cannot_score_by_recognising_a_donor_whom_no_column_names(tmp_path):
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(30, 4)).repeat(15, axis=0) + rng.normal(0, 0.05, (450, 4))
    table = pl.DataFrame(traits, list("abcd")).with_columns(dose=rng.uniform(20, 80, 30).repeat(15))
    table.write_csv(tmp_path / "ages.csv")
    given = {"data.path": str(tmp_path / "ages.csv"), "model.n_estimators": 20}
    metrics = zoo.crossval("random_forest", REGRESSION | given, tmp_path / "out").metrics
    assert metrics["r2"] < 0.2
    assert metrics["audit"]["finding"] == "shortcut"


def write_discs(folder, names, count=24):
    rng, (y, x) = np.random.default_rng(0), np.mgrid[-8:8, -8:8]
    for radius, name in enumerate(names, 2):
        (folder / name).mkdir(parents=True)
        for number in range(count):
            disc = 500 + 300 * (np.hypot(y, x) < radius) + rng.normal(0, 10, y.shape)
            tifffile.imwrite(folder / name / f"{number}.tif", disc.astype("u2"))
    return {"task": "regression", "data.path": str(folder)}


@pytest.mark.slow
def test_an_image_model_takes_its_labels_from_folders(tmp_path):
    given = write_discs(tmp_path / "discs", ["0", "2,5 uM", "5uM", "7,5 uM", "10 uM"])
    quick = {"trainer.max_epochs": 25, "data.batch_size": 16, "model.widths": [8, 8], "refit": False}
    trained = zoo.train("morphology_cnn", given | quick, tmp_path / "train")
    assert set(trained.tables["predictions"]["label"]) == {0, 2.5, 5, 7.5, 10}
    assert trained.metrics["r2"] > 0.7
    settings = {"data.path": given["data.path"], "samples": 2}
    assert zoo.explain(trained.checkpoint, settings, tmp_path / "explain").metrics["additivity_error"] < 0.05


@pytest.mark.slow
def test_a_track_classifier_is_fine_tuned_to_estimate_a_number(tmp_path):
    tracks = simulate_tracks(120, 0)
    tracks = tracks.with_columns(dose=pl.max("aspect_ratio").over("label", "run", "cell_id")).drop("label")
    tracks.write_csv(tmp_path / "tracks.csv")
    given = {"data.path": str(tmp_path / "tracks.csv"), "init": "gru.hl60_sim", "refit": False}
    quick = {"trainer.max_epochs": 15, "data.batch_size": 16}
    assert zoo.train("gru", REGRESSION | given | quick, tmp_path / "train").metrics["r2"] > 0.7


@pytest.mark.parametrize(
    ("names", "problem"), [(["low", "1"], "needs numbers as labels"), (["5 nM", "1 uM"], "several units")]
)
def test_labels_that_are_no_plain_numbers_are_refused(names, problem, tmp_path):
    with pytest.raises(zoo.UserError, match=problem):
        zoo.train("morphology_cnn", write_discs(tmp_path / "discs", names, 3), tmp_path / "out")


def test_the_interval_covers_the_error_on_new_groups():
    rng, groups = np.random.default_rng(0), np.arange(8).repeat(30)
    covered = []
    for _ in range(100):
        truth = rng.normal(size=len(groups))
        estimates = truth + rng.normal(0, 0.3, 8)[groups] + rng.normal(0, 0.4, len(groups))
        low, high = regression_scores(truth, estimates, np.zeros_like(truth), groups)["intervals"]["rmse"]
        covered.append(low < 0.5 < high)
    assert np.mean(covered) > 0.87
