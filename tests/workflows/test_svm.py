import numpy as np
import polars as pl
import pytest

import zoo

pytestmark = pytest.mark.slow


@pytest.fixture
def cytometer(tmp_path):
    """The classes differ among the dim cells of a channel that spans five decades."""
    rng = np.random.default_rng(0)
    label = np.arange(900) % 3
    table = {
        "label": np.array(["dim", "middling", "bright"])[label],
        "FL1": np.exp(rng.normal(np.array([2, 5, 11])[label], 0.7)),
        "x": rng.normal(50, 5, len(label)),
    }
    pl.DataFrame(table).write_csv(tmp_path / "events.csv")
    return tmp_path / "events.csv"


def test_long_tails_need_no_cofactor_and_the_graph_draws_them_in_too(cytometer, tmp_path):
    trained = zoo.train("svm", {"data.path": cytometer}, tmp_path / "default")
    published = zoo.train("svm", {"data.path": cytometer, "preset": "paper"}, tmp_path / "paper")
    assert trained.metrics["balanced_accuracy"] > 0.95 > 0.9 > published.metrics["balanced_accuracy"]
    model = zoo.load(trained.checkpoint)
    assert "model.onnx" in model.spec.files
    rows = np.array([[7, 50], [150, 50], [60_000, 50]], "f4")
    assert model.predict(rows)["prediction"].to_list() == ["dim", "middling", "bright"]
    assert model.runtime(rows) == pytest.approx(model.module.predict_proba(rows), abs=1e-4)


def test_a_large_table_is_thinned_with_a_note(cytometer, tmp_path):
    trained = zoo.train("svm", {"data.path": cytometer, "model.most_samples": 360}, tmp_path / "thin")
    assert zoo.load(trained.checkpoint).module["scale"].n_samples_seen_ == 360
    assert any("model.most_samples" in note for note in trained.notes)
