"""Scarce data are scored on held-out groups, and the checkpoint then learns from all of them."""

from pathlib import Path
from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest

import zoo
from tests import tiny
from tests.faults.helpers import results
from zoo.workflows import train

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cli")]
NETWORK = {"data.path": "cells.csv", "trainer.max_epochs": 3}


def two_unlike_runs(seed):
    """Class b has two runs, and each differs from class a in another feature."""
    rng = np.random.default_rng(seed)
    run = np.arange(240) % 6
    shifts = 6 * np.column_stack([run == 4, run == 5])
    return pl.DataFrame(rng.normal(shifts), ["size", "texture"]).with_columns(
        label=np.where(run < 4, "a", "b"), run=np.char.add("r", run.astype(str))
    )


def test_the_checkpoint_knows_the_groups_that_were_held_out(cli):
    trained = zoo.train("logistic", {"data.path": tiny.saved(two_unlike_runs(0))}, "out")
    assert trained.metrics["refitted"]
    assert trained.metrics["balanced_accuracy"] < 0.6, "the score must stay a held-out one"
    new = two_unlike_runs(1)
    assert (zoo.load("out").predict(new)["prediction"] == new["label"]).mean() > 0.95
    card = cli("info", "out").out
    assert "trained again on all the data" in card
    assert "240 samples of" in card
    evaluated = zoo.evaluate("out", {"data.path": "cells.csv"}, "same")
    assert (evaluated.metrics["trained_on"], evaluated.metrics["held_out"]) == (240, False)
    assert evaluated.summary["score"].str.ends_with("on training data").all()


@pytest.mark.parametrize("runs", [2, 4])
def test_shares_are_not_corrected_by_the_errors_of_a_model_of_one_run(runs):
    zoo.train("logistic", {"data.path": tiny.saved(tiny.feature_table(400, runs=runs))}, "out")
    shares = zoo.predict("out", tiny.saved(tiny.feature_table(seed=1)), output="new").tables["shares"]
    assert shares["corrected_share"].has_nulls() == (runs == 2)


def test_a_refit_is_a_fit_on_everything_and_leaves_the_scores_alone():
    tiny.saved(tiny.feature_table(signal=1))
    refitted = zoo.train("qpm_net", NETWORK, "refitted")
    scored = zoo.train("qpm_net", NETWORK | {"refit": False}, "scored")
    zoo.train("qpm_net", NETWORK | {"split.test": 0}, "whole")
    weights = {path.parts[0]: path.read_bytes() for path in Path().glob("*/checkpoint/weights.safetensors")}
    assert weights["refitted"] == weights["whole"] != weights["scored"]
    assert refitted.tables["predictions"].equals(scored.tables["predictions"])


def test_an_interrupted_refit_resumes(monkeypatch):
    tiny.saved(tiny.feature_table(signal=1))
    settings = NETWORK | {"save_every_s": 0}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(train, "save_checkpoint", Mock(side_effect=KeyboardInterrupt))
        zoo.train("qpm_net", settings, "killed")
    assert "went on" in zoo.train("qpm_net", settings, "killed").notes[-1]
    zoo.train("qpm_net", settings, "unbroken")
    assert results("killed") == results("unbroken")


def test_ample_data_are_fitted_once():
    trained = zoo.train("logistic", {"data.path": tiny.saved(tiny.feature_table(600, runs=15))}, "out")
    assert not trained.metrics["refitted"]
    assert zoo.load("out").spec.training["samples"] == 480


def test_a_test_folder_is_never_learnt_from():
    for seed, subset in enumerate(["train", "test"]):
        Path("cells", subset).mkdir(parents=True)
        table = tiny.feature_table(seed=seed).with_columns(pl.col("run") + f"_{subset}")
        tiny.saved(table, f"cells/{subset}/cells.csv")
    assert not zoo.train("logistic", {"data.path": "cells", "refit": True}, "out").metrics["refitted"]
    assert zoo.evaluate("out", {"data.path": "cells"}, "scored").metrics["trained_on"] == 0


def test_what_a_checkpoint_has_learnt_does_not_count_in_its_scores():
    old, new = (tiny.feature_table(seed=seed, signal=0) for seed in (0, 1))
    zoo.train("random_forest", {"data.path": tiny.saved(old)}, "out")
    alone = zoo.evaluate("out", {"data.path": tiny.saved(new)}, "alone")
    mixed = zoo.evaluate("out", {"data.path": tiny.saved(pl.concat([old, new]))}, "mixed")
    assert mixed.metrics["accuracy"] == alone.metrics["accuracy"] < 0.65
    assert mixed.metrics["trained_on"] == mixed.tables["skipped"].height == 120


def test_what_the_parent_has_learnt_does_not_score_a_fine_tuned_model():
    old, new = (tiny.feature_table(seed=seed) for seed in (0, 1))
    tiny.saved(old)
    zoo.train("qpm_net", NETWORK, "parent")
    tiny.saved(pl.concat([old, new]))
    scored = zoo.train("qpm_net", NETWORK | {"init": "parent"}, "child").tables["predictions"]
    assert scored["sample"].cast(int).min() > 120


def test_real_cell_lines_with_two_fields_each(real_data):
    folder = real_data / "holography/cell_lines"
    zoo.train("qpm_net", {"data.path": folder / "train"}, "out")
    assert zoo.evaluate("out", {"data.path": folder / "test"}, "scored").metrics["balanced_accuracy"] > 0.8
