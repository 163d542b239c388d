import numpy as np
import pytest
from sklearn.manifold import TSNE, trustworthiness
from sklearn.metrics import roc_curve

from zoo.models.tree import Branch
from zoo.stats.embedding import standardise_features, tsne
from zoo.stats.enrichment import rare_scores
from zoo.stats.hierarchy import vote


def test_one_sure_view_sways_the_mean_but_not_the_majority():
    views, cells = np.array([[0.4, 0.6], [0.4, 0.6], [1.0, 0.0]]), np.zeros(3, int)
    assert vote(views, cells, "mean")[0] == pytest.approx([0.6, 0.4])
    assert vote(views, cells, "majority")[0] == pytest.approx([1 / 3, 2 / 3], abs=1e-3)


def test_a_majority_is_counted_at_each_node():
    routes = [node.routes(["a", "b", "c"]) for node in Branch.of(["a", ["b", "c"]]).nodes]
    assert vote(np.array([[0.4, 0.35, 0.25]]), np.zeros(1, int), "majority", routes)[0] == pytest.approx(
        [0, 1, 0], abs=1e-3
    )


def test_enrichment_and_precision_follow_from_the_rates():
    is_target = np.arange(2000) < 1000
    is_picked = np.where(is_target, np.arange(2000) < 900, np.arange(2000) < 1020)
    scores = rare_scores(is_target, is_picked * 1.0, is_picked, prevalence=0.001)
    assert scores["precision"] == pytest.approx(0.9 / (0.9 + 999 * 0.02))
    assert scores["enrichment"] == pytest.approx(1000 * scores["precision"])
    assert scores["precision_interval"] == pytest.approx([0.029, 0.067], abs=0.004)


def test_a_small_flawless_test_promises_little():
    is_target = np.arange(100) < 50
    scores = rare_scores(is_target, np.linspace(1, 0, 100), is_target, prevalence=0.001)
    assert scores["precision"] < 0.1
    assert scores["curve"]["enrichment"][0] == max(scores["curve"]["enrichment"]) == scores["enrichment"]


def test_the_curve_lies_on_the_roc_curve_and_reaches_its_end():
    rng = np.random.default_rng(0)
    is_target = rng.random(3000) < 0.3
    probability = rng.normal(is_target, 0.6)
    curve = rare_scores(is_target, probability, probability > 0.5, 0.01)["curve"]
    roc = set(zip(*np.round(roc_curve(is_target, probability, drop_intermediate=False)[:2], 9), strict=True))
    assert set(zip(*np.round([curve["false_positive_rate"], curve["yield"]], 9), strict=True)) <= roc
    assert (curve["yield"][-1], curve["enrichment"][-1]) == pytest.approx((1, 1))


def test_tsne_keeps_neighbours_as_well_as_scikit_learns():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(150, 20)) + 2 * rng.normal(size=(6, 20)).repeat(25, axis=0)
    values = standardise_features(features)
    theirs = TSNE(max_iter=400, random_state=0).fit_transform(values)
    assert trustworthiness(values, tsne(features)) > trustworthiness(values, theirs) - 0.01


def test_runs_that_disagree_widen_the_enrichments_interval():
    groups = np.arange(8).repeat(500)
    is_target, is_picked = groups < 4, np.isin(groups, [0, 1, 2, 4])
    by_cell, by_run = (
        rare_scores(is_target, is_picked * 1.0, is_picked, 0.001, own)["enrichment_interval"]
        for own in (None, groups)
    )
    assert by_run[0] < 1 < by_cell[0]
