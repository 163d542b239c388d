"""No command uses the network. The app's tests hold its server to the same."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import zoo
from tests import tiny
from tests.faults import network
from tests.faults.helpers import visits, write
from zoo.cli.commands import COMMANDS

pytestmark = pytest.mark.slow

ONE_AFTER_ANOTHER = """
import json, sys
from zoo.cli.main import main
for line in json.loads(sys.argv[1]):
    assert main(line.split()) == 0, line
"""
LINES = [
    "demo -o demo",
    "list",
    "info unet.nuclei",
    "simulate own -o simulated",
    "analyze own in workers=2",
    "train experiment=morphology_cnn data.path=cells trainer.max_epochs=1 -o images",
    "crossval experiment=logistic data.path=cells.csv split.folds=2 audit=false",
    "sweep experiment=logistic data.path=cells.csv split.folds=2 sweep.trials=1 -o swept",
    "evaluate swept data.path=cells.csv",
    "predict swept cells.csv",
    "embed images cells",
    "explain swept data.path=cells.csv samples=2",
    "export images format=bioimageio",
    "compare cells.csv value=size by=label",
]


@pytest.fixture
def python(toy, tmp_path):
    """Without the switches that this process has set: cytozoo must turn the libraries' calls off itself."""
    write({"watch/sitecustomize.py": network.watching(tmp_path / "watch")})
    switches = ("WANDB", "NO_ALBUMENTATIONS", "ORT_", "BIOIMAGEIO", "HF_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(switches)}
    environment |= {"PYTHONPATH": str(tmp_path / "watch"), "LOKY_MAX_CPU_COUNT": "1"}
    strict = ["-X", "warn_default_encoding", "-W", "always::EncodingWarning"]
    return lambda *words: subprocess.run(
        [sys.executable, *strict, "-c", *words], env=environment, capture_output=True, encoding="utf-8"
    )


def test_the_watch_sees_and_blocks_a_connection(python):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "blocks" in python(f"import socket; socket.socket().connect({listener.getsockname()})").stderr
    assert len(network.attempts("watch")) == 1


def test_the_demo_and_every_command_do_without_the_network_and_the_systems_encoding(python, metrics):
    assert {line.split()[0] for line in LINES} == set(COMMANDS) - {"app"}
    tiny.saved(tiny.feature_table())
    tiny.write_images("cells", 16)
    write({"in/a.txt": "1", "in/b.txt": "2"})
    done = python(ONE_AFTER_ANOTHER, json.dumps(LINES))
    assert done.returncode == 0, done.stderr
    assert network.attempts("watch") == []
    assert visits("in/a.txt")[0][0] in network.watched_processes("watch")
    ours = str(Path(zoo.__file__).parent)
    assert [line for line in done.stderr.splitlines() if "EncodingWarning" in line and ours in line] == []

    assert "simulated" in done.stdout
    assert metrics("demo/crossval")["balanced_accuracy"] > 0.55
    assert zoo.load("demo/train").spec.name.endswith("_sim")
    assert pl.read_csv("demo/nuclei/counts.csv")["count"].is_between(70, 150).all()
    for table in ("deformability/cells", "scatter/events", "holography/views", "spheroids/sizes"):
        assert pl.read_csv(f"demo/{table}.csv")["kept"].mean() > 0.7
