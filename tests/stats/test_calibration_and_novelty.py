import json

import numpy as np
import pytest

from zoo.stats.calibration import (
    apply_temperature,
    calibration_error,
    chance_calibration_error,
    fit_temperature,
)
from zoo.stats.novelty import NoveltyDetector


def draw_calibrated(count, rng):
    probabilities = rng.dirichlet([0.5] * 4, count)
    return probabilities, rng.multinomial(1, probabilities).argmax(axis=1)


@pytest.mark.parametrize("temperature", [0.4, 3])
def test_the_temperature_undoes_too_much_or_too_little_confidence(temperature):
    probabilities, truth = draw_calibrated(3000, np.random.default_rng(0))
    stated = apply_temperature(probabilities, 1 / temperature)
    found = fit_temperature(stated[:1000], truth[:1000])
    assert found == pytest.approx(temperature, rel=0.15)
    assert calibration_error(stated, truth) > 0.1
    assert calibration_error(apply_temperature(stated[1000:], found), truth[1000:]) < 0.04


def test_a_few_right_samples_do_not_make_a_model_certain():
    assert fit_temperature(np.full((4, 2), [0.8, 0.2]), np.zeros(4, int)) > 0.5


def test_the_chance_error_is_that_of_exact_probabilities():
    rng = np.random.default_rng(0)
    draws = [draw_calibrated(150, rng) for _ in range(100)]
    measured = np.mean([calibration_error(*draw) for draw in draws])
    assert chance_calibration_error(draws[0][0]) == pytest.approx(measured, rel=0.15)


@pytest.mark.parametrize("count", [30, 400])
def test_a_stored_detector_flags_what_leaves_the_training_samples_subspace(count):
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(5, 60))
    train, new = (rng.normal(size=(n, 5)) @ mixing + rng.normal(0, 0.2, (n, 60)) for n in (count, 500))
    detector = NoveltyDetector.from_json(json.loads(json.dumps(NoveltyDetector.fit(train).to_json())))
    assert detector.flag(new).mean() <= 0.05
    assert detector.flag(rng.permuted(new, axis=1)).all()
    assert detector.flag(np.full((1, 60), np.nan)).all()


def test_rounding_flags_nothing_where_descriptors_repeat_each_other():
    rng = np.random.default_rng(0)
    embeddings = rng.normal(size=(400, 2)) @ rng.normal(size=(2, 12))
    detector = NoveltyDetector.fit(embeddings)
    assert detector.flag(embeddings + rng.normal(0, 2e-3, embeddings.shape)).mean() <= 0.05
    assert detector.flag(embeddings + rng.normal(0, 0.2, embeddings.shape)).all()
