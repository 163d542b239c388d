import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import zoo
from tests import tiny

pytestmark = pytest.mark.slow


@pytest.fixture
def copied(tmp_path):
    return Path(shutil.copytree(zoo.load("qpm_net.mcf7").checkpoint.folder, tmp_path / "copy"))


def edit(folder, **changes):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


@pytest.mark.parametrize("name", ["model.json", "model.onnx", "weights.safetensors", "fingerprints.npy"])
def test_a_file_cut_short_is_named(name, copied):
    (copied / name).write_bytes((copied / name).read_bytes()[:-20])
    with pytest.raises(zoo.UserError, match=f"is damaged: {name}"):
        zoo.load(copied)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 99}, "Upgrade cytozoo"),
        ({"classes": 3}, "no valid 'classes'"),
        ({"preprocessing": {"_target_": "collections.Counter"}}, "trust=collections"),
        ({"preprocessing": {"_target_": "zoo.io.files.Path"}}, "is no Encoder"),
    ],
)
def test_a_newer_or_strange_checkpoint_is_refused(changes, message, copied):
    edit(copied, **changes)
    with pytest.raises(zoo.UserError, match=message):
        zoo.load(copied)


def test_every_form_of_a_table_gives_the_same_prediction(cli):
    table = tiny.feature_table().select("label", "size", "texture", "noise")
    model = zoo.load(zoo.train("logistic", {"data.path": tiny.saved(table)}, "out").checkpoint)
    expected = model.predict("cells.csv")
    features = table.drop("label")
    for data in (table[:, ::-1], features.to_numpy(), pd.DataFrame(table.to_dict(as_series=False))):
        assert model.predict(data).equals(expected)
    assert np.allclose(
        expected["probability_b"],
        model.module.predict_proba(table.select(model.encoder.channels).to_numpy())[:, 1],
        atol=1e-5,
    )

    odd = model.predict({"size": [10, None, 500], "noise": [50] * 3, "texture": [0] * 3})
    assert odd.select("prediction", "out_of_range", "reason").rows() == [
        ("a", False, None),
        (None, None, "no value for size"),
        ("b", True, None),
    ]


def test_a_bad_file_fails_alone_and_shares_allow_for_errors(cli):
    zoo.train("logistic", {"data.path": tiny.saved(tiny.feature_table(rows=4000, signal=2))}, "model")
    Path("new").mkdir()
    tiny.saved(tiny.feature_table(rows=4000, seed=1).filter(label="a").drop("label"), "new/only_a.csv")
    Path("new/bad.csv").write_text("size,noise\n1,2\n")
    assert "no column 'texture'" in cli("predict", "model", "new", "-o", "out", status=1).err
    share = pl.read_csv("out/shares.csv").row(1, named=True)
    assert share["share"] > 0.1 > 0.05 > share["corrected_share"] >= share["lower"]


def test_dropped_rows_get_no_class_and_strange_cells_no_corrected_share(cli):
    table = tiny.feature_table(rows=400)
    zoo.train("logistic", {"data.path": tiny.saved(table)}, "model")
    gated = table.with_columns(kept=pl.col("label") == "a", reason=pl.when(label="b").then(pl.lit("doublet")))
    found = zoo.predict("model", tiny.saved(gated), output="gated").tables
    assert (
        found["predictions"].filter(pl.col("prediction").is_null())["reason"].to_list() == ["doublet"] * 200
    )
    assert found["shares"]["predicted"].sum() == 200
    assert found["shares"]["corrected_share"][0] > 0.95
    strange = zoo.predict("model", tiny.saved(table.with_columns(pl.col("size") * 100)), output="strange")
    assert strange.tables["shares"]["corrected_share"].is_null().all()
