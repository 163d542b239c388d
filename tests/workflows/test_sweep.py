import json
import os
import re
import sys
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import polars as pl
import pytest
import sweeps
import yaml
from wandb.sdk.launch.sweeps.utils import create_sweep_command_args
from wandb.wandb_agent import Agent

import zoo
from tests import tiny
from tests.wandb_records import offline_records
from zoo.pretrained.catalogue import list_experiments
from zoo.report.page import flatten_settings
from zoo.workflows.sweeping import trials
from zoo.workflows.sweeping.search_space import search_space, wandb_parameters
from zoo.workflows.training.config import configure_experiment

pytestmark = pytest.mark.slow

SWEEP = ("sweep", "experiment=logistic", "data.path=my cells, 1.csv", "workers=1")


@pytest.fixture(autouse=True)
def table(cli):
    tiny.saved(tiny.feature_table(rows=200, runs=5, signal=1.5), "my cells, 1.csv")


@pytest.mark.parametrize("experiment", list_experiments())
def test_every_search_space_names_real_settings_and_passes_wandbs_validator(experiment):
    config = configure_experiment(experiment, None, None)
    space = search_space(config, [])
    assert set(space) <= set(flatten_settings(config))
    sweeps.SweepConfig({"method": "random", "parameters": wandb_parameters(space)})


def test_sweep_resumes_and_scores_the_best_on_unseen_groups(cli, metrics, monkeypatch):
    cli(*SWEEP, "sweep.trials=4", "-o", "unbroken")

    def interrupted(*args, real=trials.predict_out_of_fold, calls=[]):  # noqa: B006
        calls.append(args)
        if len(calls) == 3:
            raise KeyboardInterrupt
        assert len(calls) <= 5, "a finished trial was run again"
        return real(*args)

    monkeypatch.setattr(trials, "predict_out_of_fold", interrupted)
    cli(*SWEEP, "sweep.trials=4", "-o", "out", status=130)
    cli(*SWEEP, "sweep.trials=4", "-o", "out")
    table = pl.read_csv("out/trials.csv")
    assert table.equals(pl.read_csv("unbroken/trials.csv"))
    assert metrics("out") == metrics("unbroken")
    assert metrics("out")["best_trial"]["cross_validated"] == table["balanced_accuracy"].max()

    splits = pl.read_csv("out/sweep_splits.csv")
    searched, scored = splits.drop_nulls("fold"), pl.read_csv("out/predictions.csv")
    assert searched.height + scored.height == 200
    assert not set(searched["group"]) & set(scored["group"])
    assert "other settings" in cli(*SWEEP, "seed=1", "-o", "out", status=2).err
    Path("out/study.sqlite").write_bytes(Path("out/study.sqlite").read_bytes()[:5000])
    assert "study.sqlite is damaged" in cli(*SWEEP, "sweep.trials=4", "-o", "out", status=2).err


def test_what_is_tried_does_not_depend_on_which_worker_is_slow(cli, monkeypatch):
    """The jobs run here, in the first and in the last order that their waits allow."""

    def in_order(work, jobs, workers, what, after):
        for job in jobs:
            work(*job)

    def latest_first(work, jobs, workers, what, after):
        left = list(range(len(jobs)))
        while left:
            work(*jobs[last := max(job for job in left if after[job] <= left[0])])
            left.remove(last)

    monkeypatch.setattr(trials, "_cross_validate", lambda search, settings, *_: settings["model.C"])
    for parallel_map in (in_order, latest_first):
        monkeypatch.setattr(trials, "parallel_map", parallel_map)
        cli(*SWEEP, "workers=2", "sweep.trials=10", "-o", parallel_map.__name__)
    assert Path("in_order/trials.csv").read_bytes() == Path("latest_first/trials.csv").read_bytes()


def test_the_best_settings_are_a_usable_experiment(cli):
    words = [
        "experiment=qpm_net",
        "optimizer=sgd",
        "scheduler=cosine",
        "trainer.max_epochs=2",
        "model.dropout=0.1",
    ]
    cli("sweep", *words, *SWEEP[2:], "sweep.trials=2", "-o", "out")
    assert "model.dropout" not in pl.read_csv("out/trials.csv")
    cli("train", "--config-dir", "out/conf", "experiment=best", "-o", "again")
    assert len({Path(name, "checkpoint/weights.safetensors").read_bytes() for name in ("out", "again")}) == 1


def test_wandb_agent_runs_the_sweep_file_and_the_best_is_refitted(cli, metrics):
    cli(*SWEEP, "sweep.backend=wandb", "-o", "out")
    cli(*SWEEP, "sweep.trials=1", "-o", "local")
    assert Path("out/sweep_splits.csv").read_bytes() == Path("local/sweep_splits.csv").read_bytes()
    definition = yaml.safe_load(Path("out/sweep.yaml").read_text("utf-8"))
    proposal = sweeps.next_run(sweeps.SweepConfig(definition), [])

    # W&B's own agent builds the command line and the environment; only its server is left out.
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    Path("elsewhere").mkdir()
    with patch.dict(os.environ, WANDB_SWEEP_ID="sweep1", PATH=search_path), chdir("elsewhere"):
        agent = Agent(None, None, sweep_id="sweep1")
        agent._sweep_command = definition["command"]
        arguments = json.loads(json.dumps(proposal.config))
        agent._command_run({"run_id": "trial1", "program": definition["program"], "args": arguments})
        assert agent._run_processes["trial1"].wait() == 0

    records = offline_records("out/trials/trial1")
    assert (records.run.run_id, records.run.sweep_id) == ("trial1", "sweep1")
    assert "model.json" in records.model_files
    score = json.loads(records.history[-1][definition["metric"]["name"]])
    cli(*SWEEP, "sweep.backend=wandb", "-o", "out")
    assert metrics("out")["best_trial"]["cross_validated"] == score
    assert arguments["model.C"]["value"] == zoo.load("out").module[-1].C


def test_each_trial_is_one_wandb_run_with_curves_confusion_matrix_and_checkpoint(cli):
    words = [
        "experiment=qpm_net",
        "trainer.max_epochs=2",
        "split.folds=2",
        "logger=wandb",
        "logger.offline=true",
    ]
    cli("sweep", *words, *SWEEP[2:], "sweep.trials=2", "-o", "out")
    tested = pl.read_csv("out/sweep_splits.csv")["fold"].is_null().to_numpy()
    runs = [offline_records(f"out/trials/{number}") for number in range(2)]
    assert len({records.run.run_id for records in runs}) == 2
    for records, trial in zip(runs, pl.read_csv("out/trials.csv").to_dicts(), strict=True):
        assert json.loads(records.config["optimizer.lr"]) == trial["optimizer.lr"]
        assert [json.loads(row["epoch"]) for row in records.history if "train_loss" in row] == [1, 2]
        assert json.loads(records.history[-1]["balanced_accuracy"]) == trial["balanced_accuracy"]
        assert {"confusion_matrix_table", "roc_table"} <= {key.split(".")[0] for key in records.history[-1]}
        (folder := Path(f"download_{trial['trial']}")).mkdir()
        for name, content in records.model_files.items():
            (folder / name).write_bytes(content)
        model = zoo.load(folder)
        assert (model.trained_on(model.encoder.accept("my cells, 1.csv")) == ~tested).all()


def agent_arguments(definition):
    """What W&B's sampler and agent make of a sweep file. Its server's JSON writes 1.0 as 1."""
    proposal = sweeps.next_run(sweeps.SweepConfig(definition), [])
    sent = json.loads(re.sub(r"(?<=\d)\.0(?=[,}\]])", "", json.dumps(proposal.config)))
    return create_sweep_command_args({"args": sent})["args_no_hyphens"]


@pytest.mark.parametrize(
    "value",
    [
        1.0,
        1e-5,
        3,
        True,
        None,
        "None",
        "true",
        "007",
        "1e-3",
        "a,b",
        "µm² (mean)",
        "it's",
        ["a b", None],
        {"a": 1},
    ],
    ids=repr,
)
def test_a_value_arrives_from_wandb_as_it_was_given(value):
    definition = {"method": "random", "parameters": wandb_parameters({"tag": {"values": [value]}})}
    assert repr(configure_experiment("logistic", agent_arguments(definition), None)["tag"]) == repr(value)


@pytest.mark.parametrize("log", [False, True])
def test_wandb_draws_whole_numbers_between_whole_bounds(log):
    definition = {
        "method": "random",
        "parameters": wandb_parameters({"n": {"min": 1, "max": 30, "log": log}}),
    }
    drawn = [sweeps.next_run(sweeps.SweepConfig(definition), []).config["n"]["value"] for _ in range(10)]
    assert all(str(value).isdigit() and 1 <= value <= 30 for value in drawn)


def test_a_wandb_sweep_over_a_config_group_with_accents_in_its_paths(cli, metrics):
    Path("données").mkdir()
    data = tiny.saved(tiny.feature_table(), "données/µ.csv")
    words = ["sweep", "experiment=logistic", f"data.path={data}", "sweep.backend=wandb", "workers=1"]
    words += [
        "~sweep.space.model",
        "+sweep.space.model={values:[svm]}",
        "--config-dir",
        "données",
        "-o",
        "out",
    ]
    cli(*words)
    definition = yaml.safe_load(Path("out/sweep.yaml").read_text("ascii"))
    with chdir("out"):
        cli(*definition["command"][2:-1], *agent_arguments(definition), "logger=none")
    cli(*words)
    assert metrics("out")["best_trial"]["settings"] == {"model": "svm"}
