"""An output folder of each assay, and the app's settings, as cytozoo 0.1.0 wrote them."""

import json
import re
from pathlib import Path

import polars as pl
import pytest

import zoo
from tests.previews import view_row
from tests.released.stored import V1
from zoo.app.document import Document
from zoo.app.experiment import Experiment
from zoo.app.saving import encode_document
from zoo.io.files import run_record
from zoo.workflows.running.results import Results

ANALYSES = {
    "deformability": ("raw/deformability/recordings", "cells"),
    "scatter": ("raw/scatter", "events"),
    "holography": ("raw/holography", "views"),
    "spheroids": ("raw/spheroids/images", "sizes"),
    "nuclei": ("raw/nuclei/stacks", "nuclei"),
}
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("lab")]


def visible_files(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".cytozoo" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_no_stored_file_names_a_machines_folder():
    path = re.compile(rb"/(tmp|home|work|Users)/|site-packages")
    assert [file for file in V1.rglob("*") if file.is_file() and path.search(file.read_bytes())] == []


@pytest.mark.parametrize("assay", ANALYSES)
def test_the_app_reads_every_table_whole(assay):
    experiment = Experiment(Path("analyses", assay).absolute(), Document(assay, [ANALYSES[assay][0]]))
    stored = {path.stem: pl.read_csv(path) for path in experiment.folder.glob("*.csv")}
    assert {name: (table.columns, table.height) for name, table in experiment.tables().items()} == {
        name: (table.columns, table.height) for name, table in stored.items()
    }
    row = experiment.tables()[ANALYSES[assay][1]].row(0, named=True)
    assert len(view_row(experiment.previews_as_run(), row, experiment.tables())[0].objects)


@pytest.mark.parametrize("assay", ANALYSES)
def test_analyze_takes_the_folder_up_and_loses_nothing(assay):
    (inputs, main_table), folder = ANALYSES[assay], Path("analyses", assay)
    (folder / "labels").mkdir(exist_ok=True)
    (folder / "labels" / "mine.txt").write_text("mine")
    before, then = visible_files(folder), Results(folder, f"analyze {assay}").tables
    result = zoo.analyze(assay, inputs, folder, **run_record(folder)["settings"] | {"workers": 1})

    assert not result.failed
    after = visible_files(folder)
    assert before.keys() <= after.keys()
    assert all(after[name] == content for name, content in before.items() if name.parts[0] == "app")
    assert after[Path("labels/mine.txt")] == b"mine"
    now = result.tables[main_table]
    assert {Path(file) for file in now["file"]} == {Path(file) for file in then[main_table]["file"]}
    assert now.height == pytest.approx(then[main_table].height, rel=0.35)


def test_compare_and_train_read_the_tables():
    events = pl.read_csv("analyses/scatter/events.csv").filter("kept")
    compared = zoo.compare("analyses/scatter/events.csv", "compared", value="forward_scatter", by="label")
    assert compared.tables["tests"]["p_value"].count()
    trained = zoo.train("logistic", {"data.path": "analyses/scatter"}, "trained")
    assert trained.tables["splits"].height == events.height


@pytest.mark.parametrize("name", ["nuclei", "renamed"])
def test_the_apps_settings_load_whole_and_give_the_same_command(name):
    folder = Path("analyses/nuclei").rename(Path("analyses", name)).absolute()
    content = (folder / "app/settings.json").read_bytes()
    experiment, then = Experiment.open(folder), json.loads(content) | {"output": str(folder)}
    now = json.loads(encode_document(experiment.document, folder))
    assert now["edits"][0].items() >= then.pop("edits")[0].items()
    assert now.items() >= then.items()
    assert not experiment.is_current()  # that version did not record what made its results
    experiment.set("workers", "1")
    assert (folder / "app/settings.json").read_bytes() == content
    assert experiment.document.gates == {"single": "area_px in 20..2000"}
    assert experiment.tables()["counts"]["count"].to_list() == [6, 5]

    given = dict(word.split("=", 1) for word in experiment.analyze_words() if "=" in word)
    tables = zoo.analyze("nuclei", experiment.document.inputs, experiment.folder, **given).tables
    assert tables["counts"]["corrected"].to_list() == [True, False]
    assert tables["nuclei"].filter(x_px=4.5, y_px=4.5)["area_px"].to_list() == [64]
    assert tables["excluded"]["reason"].to_list() == ["a bubble"]
