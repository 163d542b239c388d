import numpy as np
import pytest
from sklearn import metrics as reference

from zoo.stats.classification import classification_scores
from zoo.stats.forecasting import forecast_errors
from zoo.stats.shares import corrected_shares
from zoo.stats.splits import balancing_weights, draw_folds, fewest_groups, hold_out

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", range(20))
def test_no_group_straddles_a_split_and_training_has_every_class(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, rng.integers(9, 30), 400)
    labels = groups % 3 if seed % 2 else rng.choice(3, 400, p=[0.8, 0.15, 0.05])
    folds = draw_folds(labels, groups, min(5, fewest_groups(labels, groups)), seed)
    for test in [folds == fold for fold in np.unique(folds)] + [hold_out(labels, groups, 0.2, seed)]:
        assert test.any()
        assert not set(groups[test]) & set(groups[~test])
        assert set(labels[~test]) == {0, 1, 2}
    assert np.allclose(np.bincount(labels, balancing_weights(labels, groups, 1)), 400 / 3)


@pytest.mark.parametrize("seed", range(5))
def test_scores_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth = rng.choice(3, 300, p=[0.6, 0.3, 0.1])
    probabilities = (
        rng.dirichlet(np.ones(3), 300) / 2 + np.eye(3)[np.where(rng.random(300) < 0.5, truth, 0)] / 2
    )
    scores = classification_scores(truth, probabilities, list("abc"), rng.integers(0, 6, 300))
    assert scores["balanced_accuracy"] == pytest.approx(
        reference.balanced_accuracy_score(truth, probabilities.argmax(1))
    )
    assert scores["roc_auc"] == pytest.approx(
        reference.roc_auc_score(truth, probabilities, multi_class="ovr")
    )
    measured, forecast = rng.uniform(1, 9, (2, 300))
    errors = forecast_errors(measured, forecast, truth)
    assert errors["r2"][0] == pytest.approx(reference.r2_score(measured, forecast))
    assert errors["mape_percent"][0] == pytest.approx(
        100 * reference.mean_absolute_percentage_error(measured, forecast)
    )


def test_intervals_cover_the_truth_when_runs_differ():
    rng = np.random.default_rng(0)
    groups = np.arange(10).repeat(100)
    truth, covered = groups % 2, {"by group": 0, "by cell": 0}
    for _ in range(40):
        is_right = rng.random(1000) < rng.uniform(0.45, 0.95, 10)[groups]
        probabilities = np.eye(2)[np.where(is_right, truth, 1 - truth)]
        for name, units in (("by group", groups), ("by cell", None)):
            low, high = classification_scores(truth, probabilities, ["a", "b"], units)["intervals"][
                "accuracy"
            ]
            covered[name] += low <= 0.7 <= high
    assert covered["by group"] >= 35 > 28 > covered["by cell"]


def test_the_interval_of_the_roc_area_matches_its_scatter():
    rng = np.random.default_rng(0)
    truth = np.arange(200) % 2
    draws = 1 / (1 + np.exp(-rng.normal(truth, 1, (300, 200))))
    scatter = np.std([reference.roc_auc_score(truth, draw) for draw in draws])
    scores = classification_scores(truth, np.column_stack([1 - draws[0], draws[0]]), ["a", "b"], None)
    assert np.ptp(scores["intervals"]["roc_auc"]) == pytest.approx(3.92 * scatter, rel=0.2)


@pytest.mark.parametrize(("classes", "size"), [(100, 10), (30, 4), (10, 30)])
def test_intervals_lie_around_the_score_of_many_classes(classes, size):
    rng = np.random.default_rng(0)
    truth = np.arange(classes).repeat(size)
    guesses = np.where(rng.random(len(truth)) < 0.85, truth, (truth + 1) % classes)
    scores = classification_scores(truth, np.eye(classes)[guesses], list(map(str, range(classes))), None)
    for name, (low, high) in scores["intervals"].items():
        assert 0.25 < (scores[name] - low) / (high - low) < 0.75, name
    width = 3.92 * np.sqrt(scores["accuracy"] * (1 - scores["accuracy"]) / len(truth))
    assert np.ptp(scores["intervals"]["accuracy"]) == pytest.approx(width, rel=0.15)


@pytest.mark.parametrize("rare_row", [[1, 1, 0], [2, 0, 1], [0, 30, 2]])
def test_no_share_is_corrected_by_a_matrix_that_is_nearly_singular(rare_row):
    confusion = np.array([[118, 16, 1], [13, 103, 2], rare_row])
    assert np.isnan(corrected_shares(np.array([200, 95, 5]), confusion)[0]).all()


def test_a_corrected_share_is_seldom_worse_than_the_raw_one():
    rng, losses = np.random.default_rng(0), []
    for _ in range(100):
        recalls = rng.uniform(0.4, 0.99, 4)
        rates = np.diag(recalls) + rng.dirichlet(np.full(4, 0.5), 4) * (1 - recalls[:, None])
        confusion = rng.multinomial(rng.choice([4, 20, 100, 400], 4), rates)
        truth = rng.multinomial(1000, rng.dirichlet(np.ones(4)))
        counts = rng.multinomial(truth, rates).sum(axis=0)
        corrected = corrected_shares(counts, confusion)[0]
        losses.append(np.abs(corrected - truth / 1000).max() - np.abs(counts - truth).max() / 1000)
    given = np.array(losses)[np.isfinite(losses)]
    assert len(given) > 20
    assert given.mean() < -0.02
    assert (given > 0.03).mean() < 0.06


@pytest.mark.parametrize("few", [5, 9])
def test_fewer_errors_than_on_the_test_data_do_not_prove_a_class_absent(few):
    limits = corrected_shares(np.array([few, 240]), np.array([[12, 0], [2, 9]]))[1]
    assert limits[0, 0] == 0
    assert 0.015 < limits[0, 1] < 0.1
    assert limits[1] == pytest.approx(1 - limits[0, ::-1])


def test_a_rare_share_is_corrected_for_false_positives():
    confusion = np.array([[98_000, 2_000], [10_000, 90_000]])
    shares, limits = corrected_shares(np.array([0.999, 0.001]) @ confusion * 10, confusion)
    assert shares[1] == pytest.approx(0.001)
    assert limits[1, 0] < 0.001 < limits[1, 1] < 0.003
