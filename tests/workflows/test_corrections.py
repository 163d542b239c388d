"""A correction changes the count by what the user did."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

import zoo
from zoo.io.annotations.edits import Edit, write_edits
from zoo.processing.instances.label_editing import LabelEditor

pytestmark = pytest.mark.slow

SETTINGS = {"segmenter": "threshold"}
SIDE = 80
LEFT, RIGHT = (22, 40), (48, 40)


def disc(x, y, radius):
    return np.hypot(*(np.mgrid[:SIDE, :SIDE] + 0.5 - np.reshape([y, x], (2, 1, 1)))) < radius


def draw(editor, plane, x, y, radius, redraws=False):
    rows, columns = np.nonzero(inside := disc(x, y, radius))
    box = np.s_[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    return editor.draw(plane, box, inside[box], redraws)


def editor_of(*objects, planes=1):
    """Each object is its planes and its discs."""
    labels = np.zeros((planes, SIDE, SIDE), np.int32)
    for number, (spanned, *discs) in enumerate(objects, start=1):
        for plane in spanned:
            labels[plane][np.any([disc(*each) for each in discs], axis=0)] = number
    return LabelEditor(labels, len(objects) + 1)


def count(editor):
    return len(np.unique(editor.labels)) - 1


@pytest.fixture(params=[1, 3], ids=["image", "stack"])
def planes(request, tmp_path, monkeypatch):
    """Two nuclei of radius 11 in a.tif."""
    monkeypatch.chdir(tmp_path)
    image = np.repeat([200 * (disc(*LEFT, 11) | disc(*RIGHT, 11))], request.param, axis=0).astype(np.uint8)
    tifffile.imwrite("a.tif", image, imagej=True, metadata={"axes": "ZYX"})
    return request.param


def stroke(action, planes, plane, x, y, radius=0):
    turn = np.linspace(0, 2 * np.pi, 24 if radius else 1, endpoint=False)
    points = list(zip(x + radius * np.cos(turn), y + radius * np.sin(turn), strict=True))
    return Edit("a.tif", 0, plane, (planes, SIDE, SIDE), action, points)


def test_strokes_reach_the_counts(planes):
    every = [0, 2, 1] if planes > 1 else [0]
    deleted = [stroke("delete", planes, 0, *LEFT)]
    cases = {
        "deleted": (deleted, 1),
        "deleted_and_added": (deleted + [stroke("add", planes, z, 24, 41, 9) for z in every], 2),
        "grazing_its_neighbour": (deleted + [stroke("redraw", planes, z, 25, 40, 14) for z in every], 2),
        "added_over_itself": ([stroke("add", planes, z, 23, 40, 9) for z in every], 2),
        "added": ([stroke("add", planes, z, 35, 15, 8) for z in every], 3),
    }
    for name, (edits, expected) in cases.items():
        write_edits(Path(name), edits)
        nuclei = zoo.analyze("nuclei", "a.tif", "out", edits=name, **SETTINGS).tables["nuclei"]
        assert nuclei["planes"].to_list() == [planes] * expected, name
        assert nuclei["area_px"].min() > 180, name


@pytest.mark.parametrize("seed", range(20))
def test_rough_outlines_among_touching_nuclei(seed):
    rng = np.random.default_rng(seed)
    planes = range(rng.choice([1, 3]))
    centres = [(x, y) for x in (20, 40, 60) for y in (20, 40, 60)]
    editor = editor_of(*((planes, (*centre, 10)) for centre in centres), planes=len(planes))
    for chosen in rng.choice(9, 3, replace=False):
        if rng.random() < 0.5:
            editor.delete(chosen + 1)
        for plane in rng.permutation(planes):
            x, y = centres[chosen] + rng.uniform(-2, 2, 2)
            draw(editor, plane, x, y, rng.uniform(7.5, 12), redraws=rng.random() < 0.5)
        assert count(editor) == 9
    assert np.unique(editor.labels, return_counts=True)[1].min() > 120 * len(planes)


def test_a_merged_pair_is_split_by_outlining_one_or_both():
    editor = editor_of(([0], (30, 40, 10), (47, 40, 10)))
    draw(editor, 0, 30, 40, 8)
    assert count(editor) == 2
    draw(editor, 0, 47, 40, 8)
    assert count(editor) == 2
    assert np.array_equal(editor.labels[0] > 0, disc(30, 40, 8) | disc(47, 40, 8))


@pytest.mark.parametrize("planes", [[0], [0, 1, 2]])
def test_one_outline_joins_the_halves_of_a_nucleus(planes):
    editor = editor_of((planes, (35, 40, 8)), (planes, (46, 40, 8)), planes=len(planes))
    draw(editor, 0, 40, 40, 12, redraws=True)
    assert count(editor) == 1


def test_a_redrawn_nucleus_is_no_part_of_the_one_above_it():
    editor = editor_of(([0, 1], (40, 40, 10)), ([2, 3], (41, 40, 10)), planes=4)
    editor.delete(2)
    assert draw(editor, 2, 41, 40, 10) == draw(editor, 3, 41, 40, 10) == 3


def test_a_slanted_nucleus_is_redrawn_as_one():
    editor = editor_of(([0], (30, 40, 8)), planes=2)
    editor.labels[1][disc(38, 40, 8)] = 1
    editor.delete(1)
    assert draw(editor, 0, 30, 40, 8) == draw(editor, 1, 38, 40, 8)


def test_a_missed_nucleus_is_no_part_of_one_whose_tip_it_covers():
    editor = editor_of(([0], (40, 30, 10)), planes=2)
    editor.labels[1][disc(40, 38, 3)] = 1
    draw(editor, 1, 40, 44, 10)
    assert count(editor) == 2
