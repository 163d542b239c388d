"""Redrawing outlines, with a threshold in the place of the network."""

import numpy as np
import pytest

from zoo.processing.instances.refinement import refine_labels

Y, X = np.indices((80, 120))


def disc(x, y, radius):
    return np.hypot(X - x, Y - y) < radius


def threshold(crop, box):
    return crop - 0.5


def noisy(mask):
    return mask + np.random.default_rng(0).normal(0, 0.02, mask.shape)


def test_outlines_move_to_the_edge_and_keep_their_numbers():
    first, second = disc(30, 40, 12), disc(85, 40, 12)
    labels = 7 * disc(31, 40, 10) + 2 * disc(85, 41, 14)
    level_set = np.where(labels > 0, 1.0, -1.0)
    refined = refine_labels(labels, noisy(first | second), threshold, level_set)
    assert np.array_equal(refined, 7 * first + 2 * second)
    assert np.array_equal(level_set > 0, refined > 0)


@pytest.mark.parametrize("seen", [disc(60, 40, 22), disc(60, 40, 5), X < 0], ids=["leaks", "a part", "none"])
def test_an_implausible_outline_is_not_taken(seen):
    labels = disc(60, 40, 12).astype(np.int32)
    assert np.array_equal(refine_labels(labels, noisy(seen), threshold), labels)


@pytest.mark.parametrize("border_px", [0, 9])
def test_an_object_that_the_edge_cuts_stays_cut(border_px):
    labels = np.pad(disc(10, 40, 12), border_px).astype(np.int32)
    image = np.pad(noisy(disc(11, 40, 10)) + 0.2, border_px)
    assert np.array_equal(refine_labels(labels, image, threshold), labels)


def test_no_object_takes_what_a_neighbour_holds():
    def fill_box(crop, box):
        logits = np.full(crop.shape, -1.0)
        logits[box[0], box[1].start - 2 : box[1].stop + 2] = 1
        return logits

    labels = np.zeros(X.shape, np.int32)
    labels[30:50, 40:60], labels[30:50, 60:80] = 1, 2
    refined = refine_labels(labels, noisy(labels > 0), fill_box)
    assert refined[40, 37:83].tolist() == [0] + [1] * 22 + [2] * 22 + [0]
