"""A user's model and datamodule, outside the package, through the installed command."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

pytestmark = pytest.mark.slow

MODULE = """
from dataclasses import dataclass

import numpy as np
import polars as pl
from torch import nn

from zoo.datamodules.arrays import ArrayDataModule
from zoo.processing.encoders.features import FeatureEncoder
from zoo.processing.samples import Samples


class Linear(nn.Module):
    def __init__(self, input_shape, n_outputs, bias=True):
        super().__init__()
        self.layer = nn.Linear(input_shape[0], n_outputs, bias)

    def forward(self, features):
        return self.layer(features)


@dataclass(eq=False, kw_only=True)
class NpzData(ArrayDataModule):
    def read(self):
        arrays = np.load(self.required_path())
        self.encoder = self.encoder or FeatureEncoder(["x", "y"])
        return Samples(arrays["features"], pl.DataFrame({"label": arrays["labels"]}))
"""
EXPERIMENT = """# @package _global_
name: mine
model: {_target_: own_code.Linear, bias: true}
data: {_target_: own_code.NpzData, path: null, batch_size: 8}
optimizer: {lr: 0.1}
trainer: {max_epochs: 5}
"""


def test_own_model_and_datamodule(cli, metrics):
    Path("lab, 1/experiment").mkdir(parents=True)
    Path("lab, 1/own_code.py").write_text(MODULE)
    Path("lab, 1/experiment/mine.yaml").write_text(EXPERIMENT)
    labels = np.arange(80) % 2
    np.savez("data.npz", features=np.random.default_rng(0).normal(6 * labels, 1, (2, 80)).T, labels=labels)
    command = shutil.which("cytozoo", path=Path(sys.executable).parent)
    words = ["train", "--config-dir", "lab, 1", "experiment=mine", "data.path=data.npz", "-o", "out"]
    subprocess.run([command, *words], check=True)
    assert metrics("out")["accuracy"] == 1

    pl.DataFrame({"y": [0, 6], "x": [0, 6]}).write_csv("new.csv")
    cli("predict", "out/checkpoint", "new.csv", "-o", "predicted")
    assert pl.read_csv("predicted/predictions.csv")["prediction"].to_list() == [0, 1]

    shutil.move("lab, 1/own_code.py", ".")
    cli("export", "out/checkpoint", "-o", "graph")  # which builds none of its classes
    assert "trust=own_code" in cli("export", "out/checkpoint", "format=torch", "-o", "exported", status=2).err
    assert "own_code" not in sys.modules
    cli("export", "out/checkpoint", "format=torch", "trust=own_code", "-o", "exported")
    cli("evaluate", "out/checkpoint", "trust=own_code", "data.path=data.npz", "-o", "evaluated")
    assert metrics("evaluated")["trained_on"] == 80
