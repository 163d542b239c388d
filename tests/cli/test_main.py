import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import yaml

import zoo
from tests import tiny
from zoo.cli.commands import COMMANDS

pytestmark = pytest.mark.slow

LOGISTIC = ("experiment=logistic", "workers=1")


def modules_loaded_by(*words):
    script = "import sys; from zoo.cli.main import main; assert main(sys.argv[1:]) == 0; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("words", [["--help"], ["list"]])
def test_help_and_list_import_nothing_heavy(words):
    assert not modules_loaded_by(*words) & {"numpy", "polars", "hydra", "torch"}


def test_predict_does_without_torch(cli):
    features = zoo.load("qpm_net.mcf7").encoder.features
    tiny.saved(pl.DataFrame({name: [1.0, 2.0] for name in features}))
    loaded = modules_loaded_by("predict", "qpm_net.mcf7", "cells.csv", "-o", "out")
    assert "onnxruntime" in loaded
    assert not loaded & {"torch", "sklearn", "matplotlib"}


def test_list_names_the_shipped_checkpoints(cli):
    names = [entry["name"] for entry in json.loads(cli("list", "--json").out)]
    assert {"qpm_net.mcf7", "morphology_cnn.jurkat"} <= set(names)
    assert names == zoo.list_models()


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, cli):
    assert f"usage: cytozoo {command}" in cli(command, "--help").out


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["trian"], "train"),
        (["train", "experiment=grue"], "Did you mean gru"),
        (["train", "experiment=gru", "optimizer=adamm"], "adamw"),
        (["train", "experiment=gru", "trainer.max_epoch=2"], "trainer.max_epochs"),
        (["train", "experiment=gru", "+model.hiden_size=2"], "hidden_size"),
        (["train", "experiment=gru", "model.hidden_size=many"], "model.hidden_size=many"),
        (["train", "experiment=gru", "seed=1,2"], "-m"),
        (["train", "experiment=gru", "split.test=2"], "less than 1"),
        (["train"], "experiment=NAME"),
        (["train", "experiment=unet"], "data.path"),
        (["train", *LOGISTIC, "data.path=cells.csv", "data.label=lable"], "Did you mean label"),
        (["train", *LOGISTIC, "data.path=cells.csv", "data.features=[siez]"], "Did you mean size"),
        (["train", *LOGISTIC, "data.path=cells.csv", "data.group=rum"], "Did you mean run"),
        (["train", *LOGISTIC, "data.path=cells.csv", "data.classes=[a,c]"], "no class 'c'"),
        (["info", "qpm_net.mfc7"], "qpm_net.mcf7"),
        (["export", "qpm_net.mcf7", "fromat=onnx"], "Did you mean format"),
        (["predict", "qpm_net.mcf7", "nothing.csv"], "nothing.csv does not exist"),
    ],
)
def test_a_mistake_gets_its_remedy_and_leaves_nothing(words, offered, cli):
    tiny.saved(tiny.feature_table())
    assert offered in cli(*words, *(["-o", "out"] if words[0] != "info" else []), status=2).err
    assert not Path("out").exists()


def test_hydra_overrides_compose_as_usual(cli):
    words = ["optimizer=sgd", "+optimizer.nesterov=true", "~optimizer.weight_decay", "model.layers=1"]
    config = yaml.safe_load(cli("train", "experiment=lstm", "preset=paper", *words, "--cfg", "job").out)
    assert config["optimizer"]["_target_"] == "torch.optim.SGD"
    assert config["optimizer"]["nesterov"]
    assert "weight_decay" not in config["optimizer"]
    assert (config["model"]["layers"], config["data"]["resample"]) == (1, False)


@pytest.mark.parametrize("name", ["my data, final [2] (é).csv", "a=b.csv", "it's ${home}.csv", "1,2.csv"])
def test_any_file_name_works_unquoted(name, cli):
    tiny.saved(tiny.feature_table(), name)
    cli("train", "-o", f"out {name}", f"data.path={name}", *LOGISTIC)
    cli("predict", name, "-o", "predicted", f"out {name}/checkpoint")
    assert pl.read_csv("predicted/predictions.csv")["file"].unique().to_list() == [name]


def test_results_are_replaced_only_when_asked(cli, metrics):
    call = ("train", *LOGISTIC, f"data.path={tiny.saved(tiny.feature_table())}", "-o", "out")
    cli(*call)
    first = metrics("out")
    Path("out/mine.txt").write_text("notes")
    assert "overwrite=true" in cli(*call, "seed=1", status=2).err
    cli(*call, "data.label=nothing", "overwrite=true", status=2)
    assert metrics("out") == first
    cli(*call, "seed=1", "overwrite=true")
    assert metrics("out")["split"] != first["split"]
    cli("evaluate", "out", call[3], "-o", "out", "overwrite=true")
    assert Path("out/mine.txt").exists()
    assert zoo.load("out/checkpoint").classes == ["a", "b"]


def test_a_strangers_file_is_not_replaced(cli):
    Path("out").mkdir()
    Path("out/predictions.csv").write_text("mine")
    cli("crossval", *LOGISTIC, f"data.path={tiny.saved(tiny.feature_table())}", "-o", "out", status=2)
    assert Path("out/predictions.csv").read_text() == "mine"
