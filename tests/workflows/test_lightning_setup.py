"""What a user's own hooks, and a cluster's variables, do to training."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import lightning
import numpy as np
import polars as pl
import pytest

import zoo
from tests import tiny
from zoo.datamodules.features import FeatureData
from zoo.stats.splits import Split
from zoo.tasks.base import Task
from zoo.tasks.classification import Classification
from zoo.workflows.training.config import configure_experiment
from zoo.workflows.training.experiment import Experiment

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cli")]
TEN_STEPS = {"data.path": "cells.csv", "trainer.max_epochs": 2, "data.batch_size": 24, "split.test": 0}
SLURM = {"SLURM_NTASKS": "4", "SLURM_JOB_NAME": "train", "SLURM_JOB_ID": "7", "SLURM_NODELIST": "localhost"}
SLURM |= {"SLURM_PROCID": "2", "SLURM_LOCALID": "2", "SLURM_NODEID": "0"}
TORCHRUN = {"TORCHELASTIC_RUN_ID": "a", "RANK": "3", "LOCAL_RANK": "1", "GROUP_RANK": "1", "WORLD_SIZE": "4"}


@pytest.mark.parametrize(
    ("key", "base", "hook"),
    [
        ("task", Classification, "on_before_optimizer_step"),
        ("task", Classification, "training_step"),
        ("task", Classification, "loss"),
        ("data", FeatureData, "on_after_batch_transfer"),
    ],
)
def test_own_hooks_run_in_every_step(key, base, hook, monkeypatch):
    steps = Counter()

    def count(self, *arguments):
        steps[self.trainer.global_step] += 1
        return getattr(base, hook)(self, *arguments)

    monkeypatch.setattr(lightning, "Own", type("Own", (base,), {hook: count}), raising=False)
    tiny.saved(tiny.feature_table())
    zoo.train("qpm_net", TEN_STEPS | {f"{key}._target_": "lightning.Own"}, "out")
    assert steps == dict.fromkeys(range(10), 1)


def test_a_launchers_variables_change_nothing():
    tiny.saved(tiny.feature_table())
    zoo.train("qpm_net", TEN_STEPS, "alone")
    # A new process, since Lightning reads some of them as it is imported.
    code = f"import os, zoo; zoo.train('qpm_net', {TEN_STEPS}, 'job'); assert os.environ['SLURM_NTASKS']"
    subprocess.run([sys.executable, "-c", code], env=os.environ | SLURM, check=True)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in TORCHRUN.items():
            patch.setenv(name, value)
        zoo.train("qpm_net", TEN_STEPS, "elastic")
    for name in ("checkpoint/weights.safetensors", "logs/metrics.csv"):
        assert len({Path(folder, name).read_bytes() for folder in ("alone", "job", "elastic")}) == 1
    assert pl.read_csv("job/logs/metrics.csv")["train_samples"].to_list() == [120, 120]


def test_a_later_fit_changes_neither_the_data_nor_an_earlier_fits_baselines():
    settings = {"data.path": tiny.saved(tiny.curve_table()), "trainer.max_epochs": 1}
    experiment = Experiment(configure_experiment("growth_cnn", settings, None))
    test = experiment.splitter.test([])
    rest = np.setdiff1d(np.arange(len(experiment.data.samples)), test)
    fitted, notes = experiment.fit(Split(rest)), list(experiment.data.notes)
    before, _ = experiment.predictions(fitted, test)
    experiment.fit(Split(np.union1d(rest, test)))
    assert experiment.predictions(fitted, test)[0].equals(before)
    assert experiment.data.notes == notes
    assert not len(experiment.data.split.train)


def test_lightning_takes_an_epoch_as_one_step_and_the_weights_are_the_same(monkeypatch):
    steps = []
    monkeypatch.setattr(Task, "on_train_end", lambda task: steps.append(task.trainer.global_step))
    tiny.saved(tiny.feature_table())
    zoo.train("qpm_net", TEN_STEPS, "merged")
    zoo.train("qpm_net", TEN_STEPS | {"+trainer.log_every_n_steps": 1}, "single")
    assert steps == [2, 10]
    assert (
        len({Path(name, "checkpoint/weights.safetensors").read_bytes() for name in ("merged", "single")}) == 1
    )
