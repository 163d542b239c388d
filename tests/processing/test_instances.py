import numpy as np
import pytest
from skimage.measure import label

from tests.outlines import ellipses, stained
from zoo.processing.augmentation.crops import CropSampler, LabelledImage
from zoo.processing.instances.decoding import Thresholds
from zoo.processing.instances.flow_targets import FOREGROUND, fields_from_labels, typical_diameter
from zoo.processing.instances.inference import labels_from_fields
from zoo.processing.instances.intensity import Levels
from zoo.processing.instances.orientation import TTA_ORIENTATIONS, Orientation
from zoo.processing.instances.tiling import label_in_tiles
from zoo.stats.instance_metrics import Matching

pytestmark = pytest.mark.slow


def perfect_fields(labels, diameter_px):
    fields = fields_from_labels(labels, diameter_px)
    fields[FOREGROUND] = 20 * fields[FOREGROUND] - 10
    return fields


@pytest.mark.parametrize("diameter_px", [10, 20, 40])
@pytest.mark.parametrize("seed", range(3))
def test_perfect_fields_give_back_touching_objects(seed, diameter_px):
    labels = ellipses(seed, (160, 128), diameter_px, tries=600)
    found = labels_from_fields(perfect_fields(labels, diameter_px), labels.shape, Thresholds(), diameter_px)
    assert label(labels > 0).max() < labels.max()
    assert Matching.of(labels, found).average_precision(0.95) == 1


@pytest.mark.parametrize("view", TTA_ORIENTATIONS)
def test_flows_turn_with_the_image(view):
    labels = ellipses(0, (64, 96))
    turned = fields_from_labels(np.ascontiguousarray(view.apply(labels)), 18)
    np.testing.assert_allclose(view.restore_fields(turned), fields_from_labels(labels, 18), atol=1e-4)


@pytest.mark.parametrize("view", TTA_ORIENTATIONS)
def test_every_turn_of_an_image_has_the_same_upright_form(view):
    image = stained(ellipses(1, (64, 96)))
    turned = view.apply(image)
    assert np.array_equal(Orientation.upright(turned).apply(turned), Orientation.upright(image).apply(image))


@pytest.mark.parametrize(("tile_px", "margin_px"), [(50, 30), (97, 30), (64, 6), (1000, 30)])
def test_tiles_leave_no_seams_even_through_objects_wider_than_the_margin(tile_px, margin_px):
    image = ellipses(2, (300, 260), tries=400)
    labels = np.zeros_like(image)
    label_in_tiles(image, label, labels, tile_px, margin_px)
    assert labels.max() == image.max()
    assert Matching.of(image, labels).average_precision(0.95) == 1


def test_tiles_count_past_65535():
    image = np.zeros((900, 900), np.uint8)
    image[::3, ::3] = 1
    labels = np.zeros(image.shape, np.int32)
    label_in_tiles(image, label, labels, 256, 8)
    assert labels.max() == len(np.unique(labels)) - 1 == 90_000


def test_levels_follow_gain_and_offset_and_survive_missing_values():
    image = stained(ellipses(3)).astype(np.float32)
    other = image * 0.001 - 7
    other[0, 0] = np.nan
    difference = Levels.of(other).normalise(other) - Levels.of(image).normalise(image)
    assert np.abs(difference).ravel()[1:].max() < 0.01


def test_one_nucleus_in_a_large_field_sets_the_bright_level():
    labels = np.pad(ellipses(0, (32, 32), tries=1), 240)
    image = stained(labels)
    assert Levels.of(image).normalise(image)[labels > 0].mean() == pytest.approx(1, abs=0.15)


def test_crops_show_their_objects_at_the_size_they_report():
    labels = ellipses(4, (400, 400), diameter_px=70)
    source = LabelledImage.of(stained(labels), labels, shrink=True)
    sampler, rng = CropSampler(any_size=0, empty=0, degrade=0, artefacts=0), np.random.default_rng(0)
    for _ in range(20):
        image, cropped, diameter = sampler.draw(source, rng)
        assert typical_diameter(cropped) == pytest.approx(diameter, rel=0.25)
        assert image[cropped > 0].mean() > 2 * image[cropped == 0].mean()
