import numpy as np
import pytest
from scipy import stats
from statsmodels.regression.mixed_linear_model import MixedLM
from statsmodels.stats.meta_analysis import effectsize_smd
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import CompareMeans, DescrStatsW

from zoo.stats import group_tests
from zoo.stats.mixed_model import mixed_model

seeds = pytest.mark.parametrize("seed", range(4))


def draw(seed, *sizes):
    random = np.random.default_rng(seed)
    return [random.normal(0.5 * place, 1 + place, size) for place, size in enumerate(sizes)]


def result(outcome):
    return pytest.approx((outcome.statistic, outcome.p_value))


@seeds
def test_mann_whitney_counts_the_pairs_won(seed):
    a, b = draw(seed, 4 + 5 * seed, 7)
    outcome = group_tests.mann_whitney(a, b)
    assert result(outcome) == tuple(stats.mannwhitneyu(a, b))
    assert outcome.effect_size == pytest.approx(np.sign(a[:, None] - b).mean())


@seeds
@pytest.mark.parametrize("sizes", [(7, 4), (3, 9), (12, 30), (5, 40), (1, 9)])
def test_mann_whitney_agrees_with_scipy_under_ties(seed, sizes):
    a, b = map(np.round, draw(seed, *sizes))
    method = stats.PermutationMethod() if sizes in [(7, 4), (3, 9)] else "asymptotic"
    u, p_value = stats.mannwhitneyu(a, b, method=method)
    outcome = group_tests.mann_whitney(a, b)
    assert result(outcome) == (u, max(p_value, outcome.smallest_p))


def test_ties_do_not_make_three_against_three_significant():
    outcome = group_tests.mann_whitney(np.ones(3), np.zeros(3))
    assert outcome.p_value == outcome.smallest_p == pytest.approx(0.1)


@seeds
def test_welch_agrees_with_statsmodels(seed):
    a, b = draw(seed, 6, 11)
    outcome, peer = group_tests.welch(a, b), CompareMeans.from_data(a, b)
    assert result(outcome) == peer.ttest_ind(usevar="unequal")[:2]
    assert (outcome.lower, outcome.upper) == pytest.approx(peer.tconfint_diff(usevar="unequal"))
    g, _ = effectsize_smd(a.mean(), a.std(ddof=1), 6, b.mean(), b.std(ddof=1), 11)
    assert outcome.effect_size == pytest.approx(g)


@seeds
def test_paired_tests_agree_with_scipy_at_any_scale(seed):
    a, b = (values * 1e-12**seed for values in draw(seed, 9, 9))
    outcome = group_tests.paired_t(a, b)
    assert result(outcome) == tuple(stats.ttest_rel(a, b))
    assert (outcome.lower, outcome.upper) == pytest.approx(
        DescrStatsW(a - b).tconfint_mean(), abs=0, rel=1e-6
    )
    assert result(group_tests.wilcoxon(a, b)) == tuple(stats.wilcoxon(a, b))


@seeds
def test_kruskal_wallis_and_dunn_agree_with_scipy_under_ties(seed):
    a, b, c = map(np.round, draw(seed, 8, 12, 10))
    h, p_value = stats.kruskal(a, b, c)
    assert result(group_tests.kruskal_wallis([a, b, c])) == (h, p_value)
    # H is a weighted sum of Dunn's z squared over the pairs.
    groups = {"a": a, "b": b, "c": c}
    dunn = group_tests.dunn(groups)
    terms = [
        (len(groups[x]) + len(groups[y])) / 30 * dunn(x, y).statistic ** 2 for x, y in ("ab", "ac", "bc")
    ]
    assert sum(terms) == pytest.approx(h)
    assert group_tests.dunn({"a": a, "b": b})("a", "b").p_value == pytest.approx(stats.kruskal(a, b).pvalue)
    u = stats.mannwhitneyu(a, b).statistic
    assert dunn("a", "b").effect_size == pytest.approx(2 * u / (len(a) * len(b)) - 1)


@pytest.mark.parametrize("method", ["holm", "bonferroni", "fdr_bh"])
def test_corrections_agree_with_statsmodels(method):
    p_values = np.random.default_rng(0).random(40).round(2) ** 4
    np.testing.assert_allclose(
        group_tests.adjust_p_values(p_values, method), multipletests(p_values, method=method)[1]
    )


@pytest.mark.parametrize("test", [group_tests.mann_whitney, group_tests.wilcoxon])
@pytest.mark.parametrize("n", [1, 3, 6])
def test_groups_wholly_apart_reach_the_smallest_p(test, n):
    outcome = test(np.arange(n) * 2.0 + 100, np.arange(n) * 1.0)
    assert outcome.p_value == pytest.approx(outcome.smallest_p)


def test_a_t_test_without_spread_has_no_p_value():
    assert np.isnan(group_tests.welch(np.ones(3), np.zeros(3)).p_value)
    assert np.isnan(group_tests.paired_t(np.array([0.3, 0.2]), np.array([0.2, 0.1])).p_value)


def test_corrections_skip_tests_that_were_not_made():
    adjusted = group_tests.adjust_p_values(np.array([0.01, np.nan, 0.04, 0.03]), "holm")
    np.testing.assert_allclose(adjusted, [0.03, np.nan, 0.06, 0.06])


@seeds
def test_the_mixed_model_has_the_classical_tests_as_special_cases(seed):
    random, days = np.random.default_rng(seed), np.arange(6)
    shift = 5.0 * random.permutation(6)
    a, b = shift + random.normal(size=(2, 6))
    assert mixed_model(a, b, days, days).p_value == pytest.approx(stats.ttest_rel(a, b).pvalue, rel=0.01)

    values = shift[:, None] + random.normal(size=(6, 4))
    nested = mixed_model(values[:3].ravel(), values[3:].ravel(), days[:3].repeat(4), days[3:].repeat(4))
    assert nested.p_value == pytest.approx(stats.ttest_ind(*values.mean(1).reshape(2, 3)).pvalue, rel=0.01)


def test_an_unbalanced_mixed_model_agrees_with_statsmodels():
    random = np.random.default_rng(0)
    days, is_a = random.integers(6, size=60), np.arange(60) < 25
    values = days + is_a + random.normal(size=60)
    peer = MixedLM(values, np.column_stack([np.ones(60), is_a]), days).fit()
    outcome = mixed_model(values[is_a], values[~is_a], days[is_a], days[~is_a])
    assert (outcome.difference, outcome.statistic) == pytest.approx(
        (peer.params[1], peer.tvalues[1]), rel=0.01
    )
