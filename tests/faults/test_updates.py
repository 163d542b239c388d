"""After an update that leaves the version as it was, no saved result or compiled loop is the old code's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tifffile

import zoo
from tests.faults.helpers import write

pytestmark = pytest.mark.slow


def run_python(code):
    environment = os.environ | {"PYTHONPATH": str(Path.cwd()), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip()


def test_analyze_gives_new_numbers_and_keeps_the_old(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(Path(zoo.__file__).parent, "zoo", ignore=shutil.ignore_patterns("checkpoints", "*.nb?"))
    tifffile.imwrite("a.tif", np.pad(np.full((10, 10), 200, np.uint8), 10))
    analyze = "import zoo; zoo.analyze('nuclei', 'a.tif', 'out', segmenter='threshold')"
    run_python(analyze)
    with Path("zoo/processing/instances/threshold.py").open("a") as code:
        code.write("MIN_AREA_PX = 500\n")
    run_python(analyze)
    tables = ["out/counts.csv", *Path("out/kept").glob("*/counts.csv")]
    assert [pl.read_csv(table)["count"].item() for table in tables] == [0, 1]


def test_a_loop_is_compiled_again_when_one_that_it_imports_has_changed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    root = str(Path(zoo.__file__).parents[1])
    imports = f"import sys; sys.path.insert(0, {root!r})\nfrom zoo.compiled import *\n"
    write({"outer.py": imports + "from inner import part\n@compiled()\ndef whole(): return part() + 1"})
    for value in (1, 20):
        write({"inner.py": imports + f"@inner_loop()\ndef part(): return {value}"})
        assert run_python("import outer; print(outer.whole())") == str(value + 1)


def test_a_loop_runs_where_no_folder_can_hold_its_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    root = str(Path(zoo.__file__).parents[1])
    imports = f"import sys; sys.path.insert(0, {root!r})\nfrom zoo.compiled import compiled\n"
    write({"__pycache__": "a file", "loop.py": imports + "@compiled()\ndef one(): return 1"})
    assert run_python("import loop; print(loop.one())") == "1"
