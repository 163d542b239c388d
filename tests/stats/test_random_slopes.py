import warnings

import numpy as np
import polars as pl
import pytest
from scipy import stats
from statsmodels.regression.mixed_linear_model import MixedLM

import zoo
from zoo.errors import UserError
from zoo.stats.random_slopes import random_slopes


def draw_events(rng, counts, effect=0.0, slope_sd=0.4):
    """``counts`` is (replicates, 2), with 0 where a replicate lacks a group."""
    replicate, group = np.divmod(np.repeat(np.arange(np.size(counts)), np.ravel(counts)), 2)
    intercepts, slopes = rng.normal(0, [[0.6], [slope_sd]], (2, len(counts)))
    value = intercepts[replicate] + (effect + slopes[replicate]) * group + rng.gamma(4, 0.5, len(group))
    return pl.DataFrame({"unit": replicate, "group": group, "value": value})


def summarize(events):
    units = events.group_by("group", "unit").agg(pl.mean("value"), rows=pl.len(), sd=pl.std("value"))
    return units.filter(group=1), units.filter(group=0)


def test_it_agrees_with_statsmodels_on_the_events_themselves():
    counts = [[30, 80], [200, 25], [60, 60], [15, 140], [90, 0], [40, 70], [0, 50]] * 2
    events = draw_events(np.random.default_rng(0), counts, effect=0.5)
    design = np.column_stack([np.ones(len(events)), events["group"]])
    with warnings.catch_warnings(action="ignore"):
        fit = MixedLM(events["value"].to_numpy(), design, events["unit"].to_numpy(), design).fit(
            method="powell", ftol=1e-10
        )
    outcome = random_slopes(*summarize(events))
    assert outcome.difference == pytest.approx(fit.fe_params[1], rel=0.002)
    assert outcome.statistic == pytest.approx(fit.tvalues[1], rel=0.03)


@pytest.mark.parametrize("rows", [1, 5000])
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_balanced_replicates_give_the_paired_t_test(rows, scale):
    events = draw_events(np.random.default_rng(1), np.full((4, 2), rows))
    a, b = (units.sort("unit") for units in summarize(events.with_columns(pl.col("value") * scale)))
    expected = stats.ttest_rel(a["value"], b["value"]).pvalue
    assert random_slopes(a, b).p_value == pytest.approx(expected, rel=0.005)


@pytest.mark.slow
@pytest.mark.parametrize("present", [[[1, 1]] * 3, [[1, 1]] * 3 + [[1, 0]], [[1, 0], [0, 1]] * 3])
def test_three_replicates_raise_no_more_than_5_percent_of_false_alarms(present):
    rng, trials = np.random.default_rng(2), 200
    tables = (draw_events(rng, rng.integers(50, 500, np.shape(present)) * present) for _ in range(trials))
    alarms = sum(random_slopes(*summarize(events)).p_value < 0.05 for events in tables)
    assert stats.binomtest(alarms, trials, 0.05, alternative="greater").pvalue > 0.05


def test_compare_finds_the_replicates_and_a_real_effect(tmp_path):
    events = draw_events(np.random.default_rng(3), np.full((3, 2), 400), effect=1, slope_sd=0.1)
    table = events.select(
        "value",
        file=pl.format("{}_{}.rtdc", "group", "unit"),
        label=pl.col("group").replace_strict({0: "control", 1: "drug"}),
        replicate="unit",
    )
    settings = {"value": "value", "test": "mixed_slopes", "overwrite": True}
    (test,) = zoo.compare(table, tmp_path, control="control", **settings).tables["tests"].rows(named=True)
    assert (test["n_a"], test["n_b"]) == (3, 3)
    assert 0 < test["lower"] < 1 < test["upper"]
    assert test["p_value"] == pytest.approx(random_slopes(*summarize(events)).p_value, rel=1e-4)
    assert zoo.compare(table.filter(replicate=0), tmp_path, **settings).summary["p_value"][0] is None
    with pytest.raises(UserError, match="names no replicates"):
        zoo.compare(table.select("label", "value"), tmp_path, **settings)
