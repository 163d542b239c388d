import numpy as np
import polars as pl
import pytest

import zoo
from tests import tiny
from tests.released.stored import V1
from zoo.assays.spheroids.simulator.growth import simulate_curves

pytestmark = pytest.mark.slow

RELEASED = V1 / "checkpoints" / "growth_cnn_without_intervals"
QUICK = {"trainer.max_epochs": 3, "split.test": 0}


def trained(table, folder, **settings):
    table.write_csv(folder / "curves.csv")
    return zoo.train("growth_cnn", QUICK | {"data.path": folder / "curves.csv"} | settings, folder / "model")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return zoo.load(trained(simulate_curves(60, 0, (110, 180)), tmp_path_factory.mktemp("model")).checkpoint)


def compared(model, wells, given=None):
    return model.predict(wells if given is None else given).join(wells, ["well", "hours"])


def error(rows, forecast="prediction", measured="area_um2"):
    return (rows[forecast] / rows[measured] - 1).abs().mean()


def test_a_checkpoint_from_before_the_intervals_predicts_as_it_did():
    released = zoo.load(RELEASED)
    predictions = released.predict(tiny.curve_table())
    assert predictions["prediction"][[0, 6, 7]].to_list() == pytest.approx([78649.805, 112624.656, 40101.605])
    assert not predictions["upper"].count()
    encoded = released.encoder(released.encoder.accept(tiny.curve_table()).inputs)
    assert np.allclose(released.module.run(encoded), released.runtime(encoded), rtol=1e-4)


def test_intervals_hold_nine_in_ten_of_new_wells(model):
    rows = compared(model, simulate_curves(200, 1, (110, 180)))
    assert error(rows) < 0.03
    assert 0.85 < rows["area_um2"].is_between(rows["lower"], rows["upper"]).mean() < 0.95
    assert rows["out_of_range"].mean() < 0.03
    assert error(rows.filter(pl.col("hours") > 120), "hypoxic_prediction", "hypoxic_area_um2") < 0.05


def test_a_density_in_between_is_forecast_and_one_outside_is_not(model):
    between = compared(model, simulate_curves(40, 1, (145,)))
    assert not between["out_of_range"].any()
    assert error(between) < 0.06
    assert between["area_um2"].is_between(between["lower"], between["upper"]).mean() > 0.85
    assert model.predict(simulate_curves(4, 1, (60, 280)))["out_of_range"].all()


@pytest.mark.parametrize("missed", [0, 12, 24])
def test_a_missed_scan_hardly_matters(model, missed):
    wells = simulate_curves(30, 1, (110, 180))
    assert error(compared(model, wells, wells.filter(pl.col("hours") != missed))) < 0.04


@pytest.mark.parametrize(("odd", "factor"), [(0, 0.01), (6, 3), (12, 0.5), (24, 2)])
def test_one_odd_early_scan_hardly_matters(model, odd, factor):
    wells = simulate_curves(30, 1, (110, 180))
    spoilt = wells.with_columns(pl.col("area_um2") * pl.when(hours=odd).then(factor).otherwise(1))
    assert error(compared(model, wells, spoilt)) < 0.05


def test_densities_that_grow_unalike_and_a_bubble_in_most_wells_are_learnt_rightly(tmp_path):
    rng, hours = np.random.default_rng(0), np.arange(0.0, 90, 6)
    level, rate = np.array([[10, 10.3, 10.6, 11.5], [0.002, 0.008, 0.003, 0.006]]).repeat(10, axis=1)[
        ..., None
    ]
    sizes = np.exp(level + rate * (hours - 24).clip(0) + rng.normal(0, 0.01, (40, 15)))
    table = pl.DataFrame(
        {"well": np.arange(40).repeat(15), "hours": np.tile(hours, 40), "area_um2": sizes.ravel()}
    )
    has_bubble = (pl.col("hours") == 48) & (pl.col("well") % 4 > 0)
    spoilt = table.with_columns(pl.col("area_um2") * pl.when(has_bubble).then(5).otherwise(1))
    model = zoo.load(trained(spoilt, tmp_path).checkpoint)
    assert error(compared(model, table.cast({"well": pl.String}))) < 0.025


def test_the_network_has_a_say_only_where_the_regression_fails(model, tmp_path):
    rng, hours = np.random.default_rng(0), np.arange(0, 60, 6)
    slopes = rng.uniform(-0.01, 0.01, (120, 1))
    bent = np.exp(10 + slopes * hours.clip(max=24) + 3 * np.abs(slopes) * (hours - 24).clip(0))
    table = pl.DataFrame(
        {"well": np.arange(120).repeat(10), "hours": np.tile(hours, 120), "area_um2": bent.ravel()}
    )
    scores = trained(table, tmp_path, **{"trainer.max_epochs": 40, "split.test": 0.2}).metrics
    assert scores["mape_percent"] < scores["ridge"]["mape_percent"] / 3
    assert model.module.say == 0


@pytest.mark.parametrize("parent", [RELEASED, "growth_cnn.melanoma"])
def test_fine_tuning_takes_a_new_line(parent, tmp_path):
    own = simulate_curves(30, 0).with_columns(cell_line=pl.lit("HepG2"))
    tuned = zoo.load(trained(own, tmp_path, init=parent).checkpoint)
    assert tuned.classes == ["HepG2"]
    assert error(compared(tuned, simulate_curves(30, 1).with_columns(cell_line=pl.lit("hep g2")))) < 0.04


def test_without_data_the_experiment_runs_on_its_simulator(tmp_path):
    result = zoo.train("growth_cnn", {"trainer.max_epochs": 1}, tmp_path)
    assert zoo.load(result.checkpoint).spec.name == "growth_cnn.demo_sim"
    assert result.metrics["mape_percent"] < result.metrics["mean_curve"]["mape_percent"] / 3
