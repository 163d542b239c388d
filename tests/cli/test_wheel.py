"""The built package stands without the checkout."""

import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

ROOT = Path(__file__).parents[2]
SCRIPT = """
import sys; sys.path[:] = [sys.argv[1], *(folder for folder in sys.path if folder != sys.argv[2])]
import zoo
from zoo.workflows.training.config import configure_experiment
assert zoo.__file__.startswith(sys.argv[1])
assert configure_experiment("svm", {"task": "regression"}, None)["model"]["_target_"].endswith("SVR")
assert zoo.evaluate("gru.hl60_sim", {"data.simulated_cells": 30}, "out").metrics["samples"] == 30
"""


@pytest.mark.slow
def test_the_wheel_holds_every_file_and_runs_elsewhere(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
        packed = set(wheel.namelist())
    own = {
        "zoo/" + path.relative_to(ROOT).as_posix().removeprefix("zoo/")
        for folder in ("zoo", "conf", "datamodules", "checkpoints")
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert own - packed == set()
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, site, ROOT], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
