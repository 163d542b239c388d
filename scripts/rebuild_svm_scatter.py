"""Train svm.scatter_sim again, from the scatter simulator alone, into checkpoints/."""

import shutil
import tempfile
from pathlib import Path

import zoo

RECIPE = {
    "tag": "scatter",
    "data.simulated_runs": 5,
    "card.description": "MCF-7 or white blood cell, from simulated four-slit events: scatter, x and |y|.",
    "card.source": "cytozoo's scatter simulator",
    "card.licence": "MIT",
}

with tempfile.TemporaryDirectory() as folder:
    result = zoo.train("svm", RECIPE, folder)
    print(result.summary)
    shipped = Path(__file__).parents[1] / "checkpoints" / "svm.scatter_sim"
    shutil.rmtree(shipped, ignore_errors=True)
    shutil.copytree(result.checkpoint, shipped)
