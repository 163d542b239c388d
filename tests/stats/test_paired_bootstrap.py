"""The interval of a difference between two models holds the true one."""

import numpy as np
import pytest

from zoo.stats.paired_bootstrap import compare_in_pairs


def draw_intervals(groups, size, spread, lead, experiments=100):
    """Two classes. Groups differ in how hard they are, and by ``spread`` in which model they suit."""
    rng, group = np.random.default_rng(1), np.arange(groups).repeat(size)
    for _ in range(experiments):
        rates = rng.uniform(0.6, 0.8, (groups, 1)) + rng.uniform(-spread, spread, (groups, 2)) + [0, lead]
        luck = np.where(
            rng.random((len(group), 1)) < 0.6, rng.random((len(group), 1)), rng.random((len(group), 2))
        )
        (pair,) = compare_in_pairs(luck < rates[group], group % 2, group, np.arange(len(group)))
        yield pair.lower, pair.upper


@pytest.mark.slow
@pytest.mark.parametrize(("groups", "size", "spread"), [(6, 20, 0.15), (12, 10, 0.0)])
def test_equal_models_are_seldom_told_apart(groups, size, spread):
    assert np.mean([not low <= 0 <= high for low, high in draw_intervals(groups, size, spread, 0)]) <= 0.08


@pytest.mark.slow
def test_a_lead_is_covered_and_found():
    lower, upper = np.array(list(draw_intervals(12, 40, 0.03, 0.15, experiments=30))).T
    assert np.mean((lower <= 0.15) & (upper >= 0.15)) >= 0.9
    assert np.mean(lower > 0) >= 0.9
