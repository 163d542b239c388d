"""Labels and pixels that were saved in another way are still the same."""

import numpy as np
import polars as pl
import pytest

import zoo
from zoo.datamodules.features import FeatureData


def table_of(labels, folder):
    values = np.random.default_rng(0).normal(size=len(labels))
    pl.DataFrame({"size": values, "label": labels}).write_csv(folder / "cells.csv")
    return str(folder / "cells.csv")


def test_a_class_in_several_letter_cases_is_one(tmp_path):
    path = table_of(["Control", "Control", "control", "drug", "DRUG", "drug"], tmp_path)
    assert FeatureData(path=path).samples.info["label"].to_list() == ["Control"] * 3 + ["drug"] * 3
    assert FeatureData(path=path, classes=["CONTROL", "Drug"]).class_names == ["CONTROL", "Drug"]


def test_genotypes_are_asked_about(tmp_path):
    path = table_of(["AA", "Aa", "aa"] * 2, tmp_path)
    with pytest.raises(zoo.UserError, match="differ only in letter case"):
        _ = FeatureData(path=path).class_names
    assert FeatureData(path=path, classes=["AA", "Aa", "aa"]).class_names == ["AA", "Aa", "aa"]


def test_twelve_bits_at_either_end_of_sixteen_are_one_picture():
    cell = np.random.default_rng(0).integers(0, 4096, (2, 40, 40), np.uint16)
    model = zoo.load("morphology_cnn.jurkat")
    assert model.predict(cell << 4).equals(model.predict(cell))
