from pathlib import Path

import pytest

import zoo
from tests import tiny
from zoo.io.files import find_files

pytestmark = pytest.mark.slow


def test_a_search_passes_over_results_and_litter_but_not_over_data(cli):
    zoo.simulate("nuclei", "all/simulated", stacks=1, nuclei=3, frame_shape=(64, 64))
    Path("all/instrument").mkdir()
    Path("all/instrument/run.json").write_text('{"operator": "A"}')
    for name in ("cells_10.CSV", "cells_2.csv", "._cells_2.csv"):
        tiny.saved(tiny.feature_table(), f"all/instrument/{name}")
    zoo.train("logistic", {"data.path": "all/instrument/cells_2.csv"}, "all/trained")
    found = [file.relative.as_posix() for file in find_files(["all"], [".csv"])]
    assert found == ["instrument/cells_2.csv", "instrument/cells_10.CSV", "simulated/truth.csv"]
