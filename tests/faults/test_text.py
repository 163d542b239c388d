"""What a user wrote stays text wherever it goes, and comes back as it was."""

import csv
import re
import shlex
from pathlib import Path

import polars as pl
import pytest
import yaml

import zoo
from tests import tiny
from tests.faults.helpers import write
from zoo.io.tables.reading import read_table
from zoo.workflows.running.command_line import command_line
from zoo.workflows.running.results import Results

pytestmark = pytest.mark.slow

WORDS = ["=1+1", "@x", "-2+3", "<script>", r"$x^{\q$", "${a}"]


def assert_all_is_text(folder="."):
    for path in Path(folder).glob("*/**/*.csv"):
        for row in csv.reader(path.read_text("utf-8-sig").splitlines()):
            assert not [cell for cell in row if re.match(r"[=@+]|-2\+", cell)], path
    for path in (*Path(folder).rglob("*.html"), *Path(folder).rglob("*.md"), *Path(folder).rglob("*.svg")):
        assert not re.search(r"(?<!\\)<script>", path.read_text("utf-8")), path


def test_from_a_sample_sheet_through_an_analysis_to_a_comparison(toy, cli):
    files = {f"in/{word}_{copy}.txt": word for word in WORDS for copy in "12" if not set(word) & set("<\\")}
    write(dict.fromkeys(files, "1 2"))
    labels = [WORDS[number % len(WORDS)] for number in range(len(files))]
    pl.DataFrame({"file": list(files), "label": labels, "=column": labels}).write_csv("sheet.csv")
    cli("analyze", "toy", "in", "samples=sheet.csv", "workers=1", "-o", "out")
    for table in (read_table("out/totals.csv").cells, Results(Path("out"), "analyze toy").tables["totals"]):
        assert sorted(table["=column"]) == sorted(labels)
    cli("compare", "out/values.csv", "value=value", "by==column", "control=${a}", "-o", "compared")
    assert set(read_table("compared/groups.csv").text("group")) == set(WORDS)
    assert_all_is_text()


@pytest.fixture
def settings(cli):
    table = tiny.feature_table(rows=144, classes=WORDS, runs=4)
    names = {
        "label": "=label",
        "run": "${run}",
        "size": "${size}",
        "noise": "@$noise^{$",
        "texture": "<script>",
    }
    tiny.saved(table.rename(names), "${a} $x$.csv")
    columns = {"data.label": "=label", "data.group": "${run}", "data.features": list(names.values())[2:]}
    return columns | {"data.path": "${a} $x$.csv", "data.classes": WORDS, "split.folds": 2, "workers": 1}


def test_from_a_sweep_through_its_checkpoint_to_predictions(settings, cli):
    swept = zoo.sweep("logistic", settings | {"sweep.trials": 1}, "swept $b")
    assert set(zoo.load(swept.checkpoint).classes) == set(WORDS)
    cli(*shlex.split(swept.notes[-1].partition(": cytozoo ")[2]), "-o", "again")
    cli("predict", "again", settings["data.path"], "-o", "predicted")
    assert set(read_table("predicted/predictions.csv").text("prediction")) <= set(WORDS)
    assert set(read_table("predicted/shares.csv").text("class")) == set(WORDS)
    cli("evaluate", "again", f"data.path={settings['data.path']}", "-o", "evaluated")
    cli("explain", "again", f"data.path={settings['data.path']}", "samples=2", "-o", "explained")
    assert set(read_table("explained/attributions.csv").text("feature")) == set(settings["data.features"])
    assert_all_is_text()


def test_through_a_wandb_sweep_file_and_saved_splits(settings, cli):
    zoo.sweep("logistic", settings | {"sweep.backend": "wandb"}, "out")
    _, _, *words, _ = yaml.safe_load(Path("out/sweep.yaml").read_text("utf-8"))["command"]
    cli(*words, "logger=none", "-o", "folds")
    assert set(read_table("folds/predictions.csv").text("label")) == set(WORDS)
    assert_all_is_text()


def test_a_printed_command_gives_each_word_back():
    words = [*WORDS, "it's", "a,b", r"C:\my cells\2", "100%", "-o"]
    assert shlex.split(command_line(words, "linux"))[1:] == words
    assert command_line(words, "win32") == (
        r"""cytozoo =1+1 "@x" "-2+3" "<script>" '$x^{\q$' '${a}' "it's" "a,b" "C:\my cells\2" '100%' -o"""
    )
