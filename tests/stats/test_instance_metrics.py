import numpy as np
import pytest

from zoo.stats.instance_metrics import Matching


def test_a_hit_a_near_miss_a_miss_and_a_phantom():
    truth = np.array([[1, 1, 1, 1, 0, 7, 7, 7, 0, 9, 0, 0, 0]])
    found = np.array([[5, 5, 5, 0, 0, 0, 0, 2, 0, 0, 0, 3, 4]])
    matching = Matching.of(truth, found)
    assert matching.ious.tolist() == [0.75]
    assert matching.average_precision() == pytest.approx(1 / 6)
    assert matching.average_precision(0.8) == 0
    assert matching.count_error == pytest.approx(1 / 3)


def test_an_object_split_exactly_in_half_is_matched_once():
    whole, halves = np.array([[1, 1, 1, 1]]), np.array([[1, 1, 2, 2]])
    assert Matching.of(whole, halves).hits() == Matching.of(halves, whole).hits() == 1


def test_empty_images():
    empty, one = np.zeros((2, 2), int), np.ones((2, 2), int)
    assert Matching.of(empty, empty).average_precision() == 1
    assert Matching.of(empty, one).average_precision() == Matching.of(one, empty).average_precision() == 0
