"""Normalising each plate to its own controls."""

import numpy as np
import polars as pl
import pytest

import zoo
from tests.tiny import saved, screen_table
from zoo.processing.encoders.features import FeatureEncoder

BY_PLATE = {"data.normalise_by": "Plate", "data.controls": "dmso", "audit": False, "workers": 1}


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("screen")
    path = saved(screen_table(), folder / "screen.csv")
    return zoo.train("logistic", BY_PLATE | {"data.path": str(path)}, folder / "out").checkpoint


def test_a_model_holds_on_new_plates_that_span_files_and_name_only_their_controls(checkpoint, tmp_path):
    new = screen_table(seed=1)
    (tmp_path / "new").mkdir()
    unlabelled = new.with_columns(label=pl.when(pl.col("label") == "DMSO").then("label"))
    for (plate, well), rows in unlabelled.group_by("plate", "well"):
        rows.write_csv(tmp_path / "new" / f"{plate}_{well}.csv")
    predicted = zoo.predict(checkpoint, tmp_path / "new", output=tmp_path / "out").tables["predictions"]
    assert (predicted["prediction"] == new["label"]).mean() > 0.9
    assert zoo.load(checkpoint).predict(new)["prediction"].equals(predicted["prediction"])

    scores = zoo.evaluate(checkpoint, {"data.path": saved(new, tmp_path / "new.csv")}, tmp_path / "scores")
    assert scores.metrics["accuracy"] == pytest.approx((predicted["prediction"] == new["label"]).mean())


def test_embedding_normalises_whole_plates_however_it_cuts_them(checkpoint, tmp_path, monkeypatch):
    monkeypatch.setattr("zoo.workflows.embed.CELLS_PER_PART", 7)
    new = screen_table(seed=1).filter((pl.col("plate") != "P10") | (pl.col("label") == "drug"))
    table = zoo.embed(checkpoint, saved(new, tmp_path / "new.csv"), output=tmp_path / "out").tables[
        "embeddings"
    ]
    vectors = table.select("^embedding_.*$").to_numpy()
    assert vectors == pytest.approx(zoo.load(checkpoint).embed(new), nan_ok=True, abs=1e-5)
    assert table["reason"].is_not_null().equals(new["plate"] == "P10")
    assert not [name for name in table.columns if name.startswith("_")]


def test_a_plate_without_controls_gets_a_reason_and_a_table_without_plates_is_refused(checkpoint):
    new = screen_table(seed=1).filter((pl.col("plate") != "P10") | (pl.col("label") == "drug"))
    predicted = zoo.load(checkpoint).predict(new)
    assert predicted["prediction"].is_null().equals(new["plate"] == "P10")
    assert "under 3 controls" in predicted["reason"][0]
    with pytest.raises(zoo.UserError, match="no column 'Plate'"):
        zoo.load(checkpoint).predict(new.drop("plate"))


def test_controls_do_not_stand_out_by_being_centred_on_themselves():
    table = screen_table(plates=60, effect=0, well_sd=3)
    encoder = FeatureEncoder(["size", "texture"], normalise_by="plate", controls=["DMSO"])
    distances = np.abs(encoder.apply_context(encoder.from_memory(table)).inputs).mean(axis=1)
    is_control = (table["label"] == "DMSO").to_numpy()
    assert np.median(distances[is_control]) > 0.8 * np.median(distances[~is_control])


def test_a_control_is_known_in_each_spelling_of_its_label():
    table = screen_table(plates=1)
    encoder = FeatureEncoder(["size", "texture"], normalise_by="plate", controls=["DMSO"])
    respelt = table.with_columns(table["label"].scatter([0, 1], ["dmso.", "\uff24MSO"]))
    usual, other = (encoder.apply_context(encoder.from_memory(own)).inputs for own in (table, respelt))
    assert np.array_equal(usual, other)
