import numpy as np
import polars as pl
import pytest

from zoo.assays.nuclei.paper import apply_rules, project_substacks
from zoo.assays.nuclei.settings import PaperRules


def judged(*strips, **limits):
    """The outcome of one-pixel-high nuclei, each given as (projection, first column, grey values)."""
    labels, grey = np.zeros((3, 1, 3000), np.int32), np.zeros((3, 1, 3000), np.uint8)
    for number, (plane, start, values) in enumerate(strips, start=1):
        labels[plane, 0, start : start + len(values)] = number
        grey[plane, 0, start : start + len(values)] = values
    outcome = apply_rules(labels, grey, PaperRules(**limits))
    return outcome.select(pl.coalesce("reason", pl.col("counts_as").cast(pl.String))).to_series().to_list()


@pytest.mark.parametrize(
    ("values", "outcome"),
    [
        ([100] * 99, "small"),
        ([100] * 100, "1"),
        ([15] * 100 + [16] * 100, "1"),
        ([15] * 101 + [16] * 99, "invisible"),
        ([15] * 50, "invisible"),
        ([128] * 799, "1"),
        ([128] * 400 + [127] * 400, "2"),
        ([128] * 399 + [127] * 401, "1"),
        ([200] * 1599, "3"),
    ],
)
def test_each_limit_falls_where_the_paper_puts_it(values, outcome):
    assert judged((0, 0, values)) == [outcome]


def test_the_smaller_of_two_overlapping_nuclei_is_the_double_count():
    large, small = [100] * 300, [100] * 200
    assert judged((0, 0, large), (1, 180, small)) == ["1", "double count"]
    assert judged((0, 180, small), (1, 0, large)) == ["double count", "1"]
    assert judged((0, 0, large), (1, 181, small)) == ["1", "1"]
    assert judged((0, 0, large), (1, 181, small), overlap_percent=50) == ["1", "double count"]


def test_equals_lose_one_and_only_neighbours_are_compared():
    nucleus = [100] * 200
    assert judged((0, 0, nucleus), (1, 0, nucleus)) == ["1", "double count"]
    assert judged((0, 0, nucleus), (2, 0, nucleus)) == ["1", "1"]


@pytest.mark.parametrize(
    ("projection", "expected"),
    [
        ("max", [250, 7]),
        ("min", [10, 7]),
        ("mean", [120, 7]),
        ("median", [100, 7]),
        ("sd", [98.995, 0]),
        ("sum", [360, 7]),
    ],
)
def test_projections_do_not_overflow_or_lose_the_last_plane(projection, expected):
    stack = np.array([10, 250, 100, 7], np.uint8).reshape(4, 1, 1)
    projected = project_substacks(stack, PaperRules(projection=projection, substack_planes=3))
    assert projected.ravel().tolist() == pytest.approx(expected, abs=1e-3)
