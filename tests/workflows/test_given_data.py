"""Arrays and frames in place of paths, and results in a notebook."""

import gc
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import zoo
from tests import tiny
from tests.outlines import write_outlined
from zoo.io.images import read_image, read_labels

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cli")]
QUICK = {"workers": 1, "audit": False, "split.folds": 2}


def recorded_inputs(result):
    return [Path(entry["file"]) for entry in json.loads((result.folder / "run.json").read_bytes())["inputs"]]


@pytest.fixture
def fields():
    folder = write_outlined(Path("outlined"), count=2)
    paths = sorted(folder.glob("images/*"))
    return [read_image(path)[0] for path in paths], [
        read_labels(path) for path in sorted(folder.glob("masks/*"))
    ]


def test_frames_and_arrays_give_what_their_file_gives():
    table, thresholds = tiny.feature_table(), gc.get_threshold()
    from_file = zoo.train("logistic", QUICK | {"data.path": tiny.saved(table)})
    arrays = (table.drop("label", "run").to_numpy(), table["label"].to_list(), table["run"].to_pandas())
    for data in (table.to_pandas().set_index("run").astype({"label": "category"}), arrays):
        result = zoo.train("logistic", QUICK | {"data.path": data})
        assert result.metrics["confusion_matrix"] == from_file.metrics["confusion_matrix"]
        assert result.to_pandas("splits")["subset"].equals(from_file.to_pandas("splits")["subset"])
        (path,) = recorded_inputs(result)
        assert path.is_relative_to(result.folder)
        assert pl.read_parquet(path).shape == table.shape

    model, rows = zoo.load(from_file.checkpoint), table.to_pandas().convert_dtypes()
    rows.loc[3] = pd.NA
    expected = model.predict(rows)
    assert expected["prediction"].is_null().arg_true().to_list() == [3]
    for inputs in (rows, [pl.from_pandas(rows).lazy()], pl.from_pandas(rows)[model.features].to_numpy()):
        assert zoo.predict(model, inputs).tables["predictions"]["prediction"].equals(expected["prediction"])
    assert gc.get_threshold() == thresholds


def test_images_with_labels_or_masks(fields):
    model, cells = (
        zoo.load("morphology_cnn.jurkat"),
        np.random.default_rng(0).integers(500, 900, (12, 2, 40, 40)),
    )
    expected = model.predict(cells)["prediction"]
    assert zoo.predict(model, cells).tables["predictions"]["prediction"].equals(expected)
    assert zoo.evaluate(model, {"data.path": (cells, expected, [1, 2] * 6)}).metrics["accuracy"] == 1
    scored = zoo.evaluate("unet.nuclei", {"data.path": fields}).tables["predictions"]
    assert scored["true_count"].to_list() == [len(np.unique(labels)) - 1 for labels in fields[1]]


def test_an_assay_takes_named_arrays_with_a_sheet_and_resumes(fields):
    images = dict(zip(("a", "b"), fields[0], strict=True))
    sheet = pd.DataFrame({"file": ["b", "a"], "label": ["=drug", "control"]})
    result = zoo.analyze("nuclei", images, "out", samples=sheet, workers=1)
    from_files = zoo.analyze("nuclei", "outlined/images", workers=1).tables["counts"]
    assert result.tables["counts"]["count"].equals(from_files["count"])
    assert result.tables["counts"]["label"].to_list() == ["control", "=drug"]
    assert np.array_equal(read_image(recorded_inputs(result)[1])[0], images["b"])
    assert recorded_inputs(zoo.analyze("nuclei", images, "out", samples=sheet)) == recorded_inputs(result)


def test_a_plate_map_is_a_frame_with_the_rows_as_its_index():
    grid = pd.DataFrame([["control", "drug 1 uM", "drug 2 uM"]] * 2, ["A", "B"], [1, 2, 3])
    hours = np.arange(0, 72, 12)
    sizes = pl.concat(
        pl.DataFrame({"well": f"{row}{column}", "hours": hours, "area_um2": 1e5 + 900 * hours / column})
        for row in "AB"
        for column in (1, 2, 3)
    )
    table = zoo.analyze("spheroids", sizes, plate_map=grid).tables["sizes"]
    assert table.filter(pl.col("well").str.ends_with("3"))["dose"].unique().to_list() == [2]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.ones((4, 2)), "has no labels"),
        ((np.ones((4, 2)), [0, 1]), "equally long"),
        ((np.ones((2, 9, 9)), ["../a", "b"]), "cannot name"),
        (pl.DataFrame({"size": [1.0, 2.0]}), "no column 'label'"),
    ],
)
def test_a_refused_call_leaves_nothing(data, message):
    with pytest.raises(zoo.UserError, match=message):
        zoo.crossval("logistic", {"data.path": data}, "out")
    assert not Path("out").exists()


def test_results_and_models_draw_themselves_with_text_as_text():
    table = pd.DataFrame({"size": np.arange(12.0), "kind": ["<b>a", "$b$"] * 6})
    page = zoo.compare(table, value="size", by="kind")._repr_html_()
    assert "&lt;b&gt;a" in page
    assert '<img src="data:image/png' in page
    card = zoo.load("qpm_net.mcf7").with_classes(["<b>a", "b"])._repr_html_()
    assert "&lt;b&gt;a" in card
    assert "<b>" not in page + card
    assert "balanced_accuracy" in zoo.load("qpm_net.mcf7")._repr_html_()


def test_a_file_that_the_caller_left_open_is_still_flushed_at_exit():
    script = (
        "from zoo.garbage_collection import collect_rarely\n"
        "def use(): pass\n"
        "with collect_rarely(): log = open('log.txt', 'w'); log.write('kept')"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert Path("log.txt").read_text() == "kept"
