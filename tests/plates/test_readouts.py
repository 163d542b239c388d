"""EC50, Z' and edge effects, from tables of wells."""

import numpy as np
import polars as pl
import pytest

from zoo.errors import UserError
from zoo.plates.assay_quality import estimate_edge_effect, z_prime_table
from zoo.plates.readouts import ec50_table, require_alike_readouts
from zoo.plates.treatments import with_design_columns

DOSES = np.repeat([0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30], 2)


def plate(**columns):
    usual = {"plate": "p", "time": 1, "treatment": "drug", "dose_unit": "uM", "positive_control": False}
    return with_design_columns(pl.DataFrame(usual | {"treated": True} | columns))


def fit(ec50, start=5, end=90, controls=4, seed=0, change=lambda doses, values: values):
    doses = np.r_[np.zeros(controls), DOSES]
    values = (
        start + (end - start) * doses / (doses + ec50) + np.random.default_rng(seed).normal(0, 2, len(doses))
    )
    return ec50_table(plate(dose=doses, value=change(doses, values), treated=doses > 0), "x").row(
        0, named=True
    )


@pytest.mark.slow
@pytest.mark.parametrize("shape", [{}, {"start": 80, "end": 20}, {"controls": 0}, {"start": -90, "end": -10}])
def test_the_ec50_is_found_and_its_interval_holds_it(shape):
    fits = [fit(0.6, seed=seed, **shape) for seed in range(6)]
    assert [own["ec50"] for own in fits] == pytest.approx([0.6] * 6, rel=0.25)
    assert sum(own["ec50_lower"] <= 0.6 <= own["ec50_upper"] for own in fits) >= 5
    assert fits[0]["plateau"] == pytest.approx(shape.get("end", 90), abs=4)


@pytest.mark.slow
@pytest.mark.parametrize("dosed", [80 / 2 ** np.arange(9), [0.625, 1.25, 5]])
def test_tight_controls_do_not_narrow_the_interval_of_single_wells(dosed):
    rng, doses, held = np.random.default_rng(0), np.r_[np.zeros(9), dosed], 0
    for _ in range(30):
        odds = (doses * rng.lognormal(0, 0.1, len(doses)) / 2) ** 2.5
        percents = rng.binomial(200, 0.01 + 0.98 * odds / (1 + odds)) / 2
        found = ec50_table(plate(dose=doses, value=percents, treated=doses > 0), "x", 100).row(0, named=True)
        held += bool(found["ec50"]) and (found["ec50_lower"] or 0) <= 2 <= (found["ec50_upper"] or np.inf)
    assert held >= 27


def test_a_share_is_no_surer_than_its_cells_allow():
    doses = np.r_[0, 0, 80 / 2 ** np.arange(9)]
    wells = plate(dose=doses, value=100 * doses**2 / (doses**2 + 4), treated=doses > 0)
    few, many = (ec50_table(wells.with_columns(count=count), "x", 100) for count in (50, 50_000))
    assert few["ec50_lower"][0] < 1.7 < 1.9 < many["ec50_lower"][0]


@pytest.mark.parametrize(
    ("shape", "words"),
    [
        ({"ec50": 1, "end": 5}, "not reached"),
        ({"ec50": 100}, "not reached"),
        ({"ec50": 0.001}, "below"),
        ({"ec50": 0.3, "change": lambda doses, values: np.where(doses == 30, 5, values)}, "turns back"),
    ],
)
def test_no_ec50_is_made_up(shape, words):
    found = fit(**shape)
    assert found["ec50"] is None
    assert words in found["statement"]


def test_z_prime_is_of_each_plate_and_the_highest_dose():
    one = plate(
        value=[0.0, 2, 4, 100, 101, 102, 50],
        dose=[0.0] * 3 + [1] * 3 + [0.1],
        treated=[False] * 3 + [True] * 4,
        positive_control=[False] * 3 + [True] * 4,
    )
    other = one.with_columns(plate=pl.lit("q"), value=pl.col("value") + 100 * pl.col("treated"))
    assert z_prime_table(pl.concat([one, other]))["z_prime"].to_list() == pytest.approx(
        [1 - 9 / 99, 1 - 9 / 199]
    )


def test_unlike_vehicles_are_not_pooled():
    wells = plate(treatment=["DMSO"] * 3 + ["PBS"] * 3, value=[1.0, 2, 3, 31, 32, 33], treated=False)
    with pytest.raises(UserError, match=r"PBS.*\+30"):
        require_alike_readouts(wells, "percent_x")


def test_an_edge_effect_is_not_a_treatments_effect():
    rows, columns = np.indices((8, 12)).reshape(2, -1)
    wells = plate(
        well=[f"{'ABCDEFGH'[row]}{column + 1}" for row, column in zip(rows, columns, strict=True)],
        dose=columns.astype(float),
        value=50.0 * (columns == 0) + np.random.default_rng(0).normal(0, 1, 96),
    )
    none = estimate_edge_effect(wells)
    assert none.lower < 0 < none.upper
    found = estimate_edge_effect(wells.with_columns(pl.col("value") - 5 * np.isin(rows, [0, 7])))
    assert found.difference == pytest.approx(none.difference - 5)
    assert found.p_value < 0.001
