"""Commands that train no network must not wait for torch."""

import subprocess
import sys

import pytest

from tests import tiny

SCRIPT = """
import sys, zoo
data = {"data.path": "cells.csv"}
zoo.crossval("logistic", data | {"split.folds": 2}, "crossval")
zoo.evaluate("gru.hl60_sim", {"data.simulated_cells": 30}, "tracks")
zoo.export("qpm_net.mcf7", output="export")
assert not {"torch", "lightning"} & set(sys.modules)
"""


@pytest.mark.slow
def test_scikit_learn_folds_evaluations_and_onnx_exports_import_no_torch(tmp_path):
    tiny.saved(tiny.feature_table(), tmp_path / "cells.csv")
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
