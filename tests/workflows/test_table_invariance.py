"""No answer depends on the names or the order of a data set's files, columns and rows."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import zoo
from tests.designs import FEATURES, laid_out

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cli")]
TABLE = laid_out("text", files=2, effect=1.0)
OTHER_NAMES = {"f0": "zeta", "f1": "Mu", "f2": "alpha", "who": "a_source", "picture": "scan"}


def write(folder, seed=None, names=None):
    """A table for each picture. A seed renames files and units, and shuffles files, columns and rows."""
    rng = np.random.default_rng(seed)
    table = TABLE
    if seed is not None:
        units = table["who"].unique().sort()
        table = table.with_columns(pl.col("who").replace(units, rng.permutation(units.to_list()).tolist()))
        table = table.sample(fraction=1, shuffle=True, seed=seed)
    Path(folder).mkdir()
    for number, rows in enumerate(table.partition_by("picture")):
        columns = rows.columns if seed is None else rng.permutation(rows.columns)
        rows.select(*columns).rename(names or {}).write_csv(f"{folder}/{folder}{number}.csv")
    return folder


def probabilities(result):
    return np.sort(result.tables["predictions"]["probability_drug"].to_numpy())


def assert_same(first, second):
    np.testing.assert_allclose(probabilities(first), probabilities(second), atol=1e-6)
    assert first.metrics.get("balanced_accuracy") == second.metrics.get("balanced_accuracy")


@pytest.mark.parametrize(
    ("verb", "experiment", "settings"),
    [
        (zoo.crossval, "random_forest", {"model.n_estimators": 5, "audit": False}),
        (zoo.crossval, "logistic", {"split.by_group": False, "audit": False}),
        (zoo.train, "qpm_net", {"trainer.max_epochs": 2, "refit": False}),
    ],
)
def test_training(verb, experiment, settings):
    plain, changed = (
        verb(experiment, {"data.path": path, "workers": 1} | settings)
        for path in (write("plain"), write("changed", 1, OTHER_NAMES))
    )
    assert_same(plain, changed)


def test_evaluate_and_predict():
    other = laid_out("text", seed=9, effect=1.0)
    other.write_csv("other.csv")
    checkpoint = zoo.train("logistic", {"data.path": "other.csv"}).checkpoint
    folders = write("plain"), write("changed", 2, {name: name.upper() for name in FEATURES})
    assert_same(*(zoo.evaluate(checkpoint, {"data.path": folder}) for folder in folders))
    assert_same(*(zoo.predict(checkpoint, folder) for folder in folders))


def test_compare():
    table = TABLE.select(TABLE.columns[::-1]).sample(fraction=1, shuffle=True, seed=3).rename(OTHER_NAMES)
    table = table.with_columns(pl.col("scan", "a_source").str.reverse())
    plain, other = zoo.compare(TABLE, value="f0").summary, zoo.compare(table, value="zeta").summary
    assert other.row(0) == pytest.approx(plain.row(0))
