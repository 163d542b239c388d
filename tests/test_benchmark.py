import sys

import pytest

from scripts import benchmark
from scripts.benchmarks.cases import CASES
from scripts.benchmarks.harness import measure
from scripts.benchmarks.inputs import MAKERS
from zoo.assays.base import assay_names, find_assay
from zoo.cli.commands import COMMANDS
from zoo.settings import configure

pytestmark = pytest.mark.slow

HOLDS_MEMORY = "import time; held = b'1' * 200_000_000; time.sleep(2)"


def test_every_command_has_a_row_and_every_assay_a_small_and_a_large_one():
    assert {case.verb for case in CASES} == set(COMMANDS)
    for assay in assay_names():
        cases = [case for case in CASES if case.title == f"analyze {assay}"]
        assert {"small", "large"} <= {case.size for case in cases}
        for case in cases:
            assert case.command.split()[-1] in MAKERS
            configure(find_assay(assay).settings, case.settings)


def test_rows_are_measured_and_take_their_place_in_the_page(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(benchmark, "MOST_RUNS", 1)
    assert benchmark.HEADER in benchmark.PAGE.read_text("utf-8")
    (page := tmp_path / "page.md").write_text(f"Above\n\n{benchmark.HEADER}| `list` |  | kept |\n\nBelow\n")
    benchmark.main(["predict qpm_net", "--size", "small", "--write", str(page)])
    _, _, row = capsys.readouterr().out.splitlines()
    assert page.read_text().endswith(f"| `list` |  | kept |\n{row}\n\nBelow\n")
    assert all(float(cell) > 0 for cell in row.split("|")[3:8])


def test_the_memory_of_a_commands_workers_counts():
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {HOLDS_MEMORY!r}])"
    assert measure(sys.executable, "-c", parent).peak_mb > 200
