import numpy as np
import pytest
from scipy import special, stats

from zoo.report.wording import format_p
from zoo.stats import effect_sizes

ESTIMATES = {
    "delta": (effect_sizes.cliffs_delta, 2 * special.ndtr(1 / 2**0.5) - 1),
    "g": (lambda a, b: effect_sizes.hedges_g(a, b, 10), 1),
    "r": (
        lambda a, b: effect_sizes.rank_biserial(stats.rankdata(abs(a - b)) * np.sign(a - b)),
        2 * special.ndtr(1) - 1,
    ),
}


@pytest.mark.parametrize("name", ESTIMATES)
def test_intervals_hold_the_true_effect_with_six_replicates(name):
    estimate, truth = ESTIMATES[name]
    random = np.random.default_rng(0)
    found = [estimate(random.normal(1, 1, 6), random.normal(0, 1, 6)) for _ in range(300)]
    assert 0.92 <= np.mean([own.lower <= truth <= own.upper for own in found]) < 1
    assert all(own.lower <= own.size <= own.upper and own.lower < own.upper for own in found)


def test_the_interval_of_dz_inverts_the_noncentral_t():
    changes = np.array([1.2, 0.4, 2.2, 1.9, 0.8])
    effect, t = effect_sizes.cohens_dz(changes), stats.ttest_1samp(changes, 0).statistic
    tails = stats.nct.cdf(t, 4, np.array([effect.lower, effect.upper]) * 5**0.5)
    assert tails == pytest.approx([0.975, 0.025], abs=5e-4)
    assert np.isfinite(effect_sizes.cohens_dz(changes + 1e9)[1:]).all()


def test_a_p_value_is_never_rounded_onto_a_level():
    texts = {0.0496: "0.0496", 0.049996: "0.049996", 0.05004: "0.05004", 0.05: "0.05", 0.123456: "0.123"}
    assert {p: format_p(p) for p in texts} == texts
    assert [format_p(0.0), format_p(None), format_p(0.19996, 0.2)] == ["< 1e-16", "", "0.19996"]
