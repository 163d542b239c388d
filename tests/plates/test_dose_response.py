import numpy as np
import pytest

from zoo.plates.dose_response import HillCurve, growth_rate_inhibition, interpolate_crossing

pytestmark = pytest.mark.slow

DOSES = np.repeat(np.geomspace(0.01, 100, 8), 3)


def hill(doses, midpoint, slope, plateau):
    return plateau + (1 - plateau) / (1 + (doses / midpoint) ** slope)


def test_the_crossing_is_found_and_its_interval_holds_it():
    rng, held = np.random.default_rng(0), []
    for _ in range(30):
        shape = (10 ** rng.uniform(-1, 0.7), rng.uniform(0.8, 2.5), rng.uniform(0, 0.3))
        fine = np.geomspace(0.01, 100, 5000)
        truth = fine[np.argmax(hill(fine, *shape) < 0.5)]
        controls = rng.normal(1, 0.04, 6)
        responses = (hill(DOSES, *shape) + rng.normal(0, 0.04, len(DOSES))) / controls.mean()
        crossing = HillCurve.fit(DOSES, responses, controls / controls.mean(), 0).crossing()
        assert crossing.dose == pytest.approx(truth, rel=0.35)
        held.append(crossing.lower <= truth <= crossing.upper)
    assert np.mean(held) >= 0.85


@pytest.mark.parametrize(
    ("shape", "statement"),
    [
        ((1, 1, 0.6), "not reached"),
        ((1000, 1, 0), "not reached"),
        ((1, 1, 1.4), "not reached"),
        ((0.002, 1, 0), "below"),
    ],
)
def test_nothing_is_extrapolated(shape, statement):
    crossing = HillCurve.fit(DOSES, hill(DOSES, *shape), np.ones(3), 0).crossing()
    assert crossing.dose is None
    assert statement in crossing.statement


def test_a_crossing_is_interpolated_only_where_the_response_clearly_falls():
    doses = np.repeat([1, 100], 2)
    assert interpolate_crossing(doses, np.array([0.7, 0.9, 0.1, 0.3])).dose == pytest.approx(10)
    assert interpolate_crossing(doses, np.array([0.7, 0.9, 0.1, 0.8])).dose is None


def test_gr_is_one_for_a_control_and_zero_for_a_standstill():
    assert growth_rate_inhibition(np.array([4, 2, 1, 0.25]), np.array(4)) == pytest.approx(
        [1, 2**0.5 - 1, 0, -0.5]
    )
