import os
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import zoo
from tests import tiny
from zoo.workflows.training.parallel import parallel_map

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cli")]


def crossval(table, experiment="logistic", **settings):
    overrides = {key.replace("__", "."): value for key, value in settings.items()}
    path = table if isinstance(table, Path) else tiny.saved(table)
    return zoo.crossval(experiment, {"data.path": path, "workers": 1} | overrides)


def said(result, words):
    return any(words in note for note in result.notes)


def test_runs_stay_whole_and_rows_keep_their_order():
    table = tiny.feature_table()
    result = crossval(table)
    predictions = result.tables["predictions"]
    assert predictions.select("label", run="group").equals(table.select("label", "run"))
    assert predictions.select("group", "fold").n_unique() == 8
    assert result.metrics["accuracy"] == (predictions["label"] == predictions["prediction"]).mean() > 0.85
    assert result.metrics["audit"]["finding"] == "none"
    assert said(result, "4 folds, not 5")


def test_audit_exposes_a_feature_that_only_tells_the_run():
    table = tiny.feature_table(rows=320, signal=0)
    place = {f"r{kind}_{run}": 2 * run + kind for kind in range(2) for run in range(4)}
    result = crossval(
        table.with_columns(pl.col("texture") / 10 + pl.col("run").replace_strict(place)),
        "random_forest",
        model__n_estimators=20,
        model__max_features=1.0,
    )
    audit = result.metrics["audit"]
    assert audit["random"] > 0.9 > 0.6 > audit["grouped"] == result.metrics["balanced_accuracy"]
    assert "recognising the run instead of the biology" in (result.folder / "report.html").read_text("utf-8")


def test_too_few_groups_is_never_silent():
    table = tiny.feature_table(runs=1)
    assert said(crossval(table), "Too few groups")
    with pytest.raises(zoo.UserError, match=r"split\.by_group=false"):
        crossval(table, data__group="run")
    assert said(crossval(table.drop("run")), "split at random")
    assert said(crossval(tiny.feature_table(runs=3), "svm"), "Settings are fixed")


def test_the_coarsest_level_groups_and_a_confounded_day_is_named():
    table = tiny.feature_table()
    shared_days = table.with_columns(day=pl.col("run").str.tail(1).cast(int) // 2)
    assert set(crossval(shared_days).tables["predictions"]["group"]) == {"0", "1"}
    confounded = crossval(table.with_columns(day=pl.col("label")))
    assert confounded.tables["predictions"]["group"].n_unique() == 8
    assert said(confounded, "confounded")


def test_a_rare_class_is_not_ignored():
    table = tiny.feature_table(rows=1200, signal=1.5).filter(
        (pl.col("label") == "a") | (pl.int_range(1200) < 64)
    )
    weighted, unweighted = (crossval(table, data__balance=balance).metrics for balance in (1, 0))
    assert weighted["recall"]["b"] > 0.6 > 0.35 > unweighted["recall"]["b"]
    assert weighted["baseline"]["accuracy"] == 600 / 632


def test_a_table_as_people_save_it_equals_the_clean_one():
    table = tiny.feature_table()
    untidy = table.select(table.columns[::-1]).rename(str.upper).write_csv(separator=";", decimal_comma=True)
    Path("untidy.csv").write_text("Our cells;;;;\n\n" + untidy + ";;;;\n", "utf-8-sig", newline="\r\n")
    clean, other = (
        crossval(source, "qpm_net", trainer__max_epochs=2, audit=False)
        for source in (table, Path("untidy.csv"))
    )
    assert clean.tables["predictions"].drop("file").equals(other.tables["predictions"].drop("file"))


def test_missing_values_are_listed_and_a_lone_member_is_refused():
    table = tiny.feature_table()
    result = crossval(table.with_columns(table["size"].scatter(4, None), table["label"].scatter(9, None)))
    assert result.tables["skipped"].select("sample", "reason").rows() == [
        ("5", "no value for size"),
        ("10", "no label"),
    ]
    assert result.metrics["samples"] == 118
    table = tiny.feature_table()
    with pytest.raises(zoo.UserError, match="class rare has only one member"):
        crossval(table.with_columns(table["label"].scatter(0, "rare")))


@pytest.mark.parametrize(
    ("saved", "chosen", "classes"),
    [(("0.0", "1.0"), [0, 1], ["0", "1"]), (("FALSE", "true"), [True, False], ["False", "True"])],
)
def test_numbers_and_booleans_are_one_label_however_they_were_saved(saved, chosen, classes):
    assert (
        crossval(tiny.feature_table(classes=saved), data__classes=chosen, audit=False).metrics["classes"]
        == classes
    )


def test_counters_and_ids_are_not_features():
    table = tiny.feature_table(signal=0).drop("run").sort("label").with_row_index("n")
    assert (
        crossval(table.with_columns(cell_id=pl.col("n") * 3, dropIndex=pl.col("n") // 2)).metrics["accuracy"]
        < 0.65
    )


def test_saved_folds_are_reused_whatever_the_seed():
    first = crossval(tiny.feature_table())
    splits = first.folder / "splits.csv"
    assert crossval(tiny.feature_table(), seed=5).metrics["split"] != first.metrics["split"]
    assert (
        crossval(tiny.feature_table(), seed=5, split__file=splits).metrics["split"] == first.metrics["split"]
    )
    with pytest.raises(zoo.UserError, match="made for other data"):
        crossval(tiny.feature_table(rows=130), split__file=splits)


@pytest.mark.parametrize("launcher", ["basic", "joblib", "submitit_local"])
def test_multirun_compares_its_runs_on_the_same_folds(launcher, cli):
    tiny.saved(tiny.feature_table(), "my cells, 1.csv")
    words = ["experiment=logistic", "data.path=my cells, 1.csv", "data.features=[size],[noise]", "workers=1"]
    cli("crossval", "-m", *words, f"hydra/launcher={launcher}", "-o", "out, 1")
    runs = pl.read_csv("out, 1/runs.csv")
    assert runs["overrides"].to_list() == ["data.features=[size]", "data.features=[noise]"]
    assert runs["balanced_accuracy"][0] > 0.85 > 0.7 > runs["balanced_accuracy"][1]
    assert Path("out, 1/0/splits.csv").read_bytes() == Path("out, 1/1/splits.csv").read_bytes()


def test_multirun_sweeps_experiments(cli):
    cli(
        "crossval",
        "-m",
        "experiment=logistic,svm",
        f"data.path={tiny.saved(tiny.feature_table())}",
        "audit=false",
        "-o",
        "out",
    )
    runs = pl.read_csv("out/runs.csv")
    assert runs["overrides"].to_list() == ["experiment=logistic", "experiment=svm"]
    assert runs["split"].n_unique() == 1


@pytest.mark.parametrize(("task", "score"), [("classification", "balanced_accuracy"), ("regression", "rmse")])
def test_models_are_compared_in_pairs_from_python(task, score):
    table = tiny.feature_table().with_columns(dose=pl.col("size") + pl.col("texture"))
    words = [f"task={task}", f"data.path={tiny.saved(table)}", "data.features=[size],[noise]", "audit=false"]
    words += ["split.folds=2", "workers=1", *(["data.label=dose"] if task == "regression" else [])]
    result = zoo.crossval(["logistic", "svm"], words)
    runs, pairs = result.tables["runs"], result.tables["differences"]
    assert pairs.height == 6
    assert runs["difference"][1:].to_numpy() == pytest.approx(
        (runs[score] - runs[score][0])[1:].to_numpy(), abs=1e-5
    )
    is_told_apart = runs["difference_lower"] * runs["difference_upper"] > 0
    assert is_told_apart.to_list() == [None, True, False, True]
    assert (result.folder / "plot.png").exists()


def test_forecasts_are_scored_by_line_beside_the_baselines():
    lines = crossval(tiny.curve_table(), "growth_cnn", trainer__max_epochs=40, split__folds=2).metrics[
        "lines"
    ]
    assert list(lines) == ["fast", "slow"]
    for scores in lines.values():
        assert (
            max(scores["mape_percent"], scores["ridge"]["mape_percent"])
            < 5
            < 15
            < scores["mean_curve"]["mape_percent"]
        )


def test_work_is_shared_among_processes_and_kept_in_order():
    def job(number, main=os.getpid()):  # noqa: B008
        # This process holds on to its first job until another has taken one.
        deadline = time.monotonic() + 120
        while os.getpid() == main and not Path("helped").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        Path("helped").touch()
        return number, os.getpid()

    job.__module__ = "os"
    numbers, processes = zip(*parallel_map(job, [(number,) for number in range(4)], 2, ""), strict=True)
    assert numbers == (0, 1, 2, 3)
    assert len(set(processes)) == 2


@pytest.mark.parametrize(("treated", "published"), [("hl60d", 0.75), ("hl60n", 0.71)])
def test_forest_reproduces_the_papers_pairs(treated, published, real_data):
    path = real_data / "deformability/hl60_features.csv"
    result = crossval(path, "random_forest", data__classes=["hl60", treated])
    assert np.isclose(result.metrics["accuracy"], published, atol=0.03)
