"""Intensities, rings and foci of drawn cells, and the illumination of drawn plates."""

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from scipy import ndimage

from scripts.benchmarks.fluorescence import draw_nuclei, draw_spots, draw_texture, measure, photograph
from zoo.processing.measurements import regions
from zoo.processing.measurements.illumination import estimate_illumination

BACKGROUNDS = {
    "flat": lambda y, x: 50 + 0 * x,
    "slope": lambda y, x: 120 + 60 * x + 30 * y,
    "vignette": lambda y, x: 200 * np.exp(-0.4 * (x**2 + y**2)),
    "glow": lambda y, x: 50 + 60 * np.exp(-((x - 0.3) ** 2 + y**2) / 0.3),
}


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def blur(image, sigma=0.8):
    return ndimage.gaussian_filter(image * 1.0, sigma)


@pytest.mark.parametrize("background", BACKGROUNDS)
def test_intensities_are_over_the_local_background(rng, background):
    labels, depth = draw_nuclei(rng, radius=8, side=10, pitch=7)
    light = np.where(labels, 300, 100 * (depth < 4))
    haze = BACKGROUNDS[background](*np.mgrid[-1:1:560j, -1:1:560j])
    found = measure(labels, photograph(rng, light + haze))
    areas = np.bincount(labels.ravel())[1:]
    assert found["integrated_intensity_c1"].to_numpy() == pytest.approx(300 * areas, rel=0.05)
    assert found["ring_net_intensity_c1"].to_numpy() == pytest.approx(100, abs=12)
    assert found["nuclear_ratio_c1"].median() == pytest.approx(3, rel=0.03)


def test_confluent_cytoplasm_is_no_background(rng):
    labels, depth = draw_nuclei(rng, radius=8, side=12)
    is_covered = np.zeros(labels.shape, bool)
    is_covered[32:-32, 32:-32] = True
    light = np.where(labels, 60, 120 * (is_covered | (depth < 2.6)))
    found = measure(labels, photograph(rng, 20 + light))
    assert found["background_c1"].to_numpy() == pytest.approx(120, abs=4)


def test_a_ring_stops_at_its_neighbours():
    y, x = np.ogrid[:200, :200]
    labels = (np.hypot(y - 100, x - 79) < 20) + 2 * (np.hypot(y - 100, x - 120) < 20)
    cells = (np.hypot(y - 100, x - 79) < 35) | (np.hypot(y - 100, x - 120) < 35)
    found = measure(labels, np.where(labels, 1000, cells * np.where(x < 100, 100, 400)))
    assert found["nuclear_ratio_c1"].to_list() == pytest.approx([10, 2.5], rel=0.02)


@pytest.mark.parametrize(("photons", "sigma"), [(0, 1), (30, 1), (3000, 0.5), (3000, 1.5)])
def test_a_ring_without_signal_gives_no_ratio(rng, photons, sigma):
    labels, _ = draw_nuclei(rng, pitch=5)
    found = measure(labels, photograph(rng, 10 + photons * blur(labels > 0, sigma)))
    assert found["nuclear_ratio_c1"].count() == 0


@pytest.mark.parametrize(
    ("radius", "sigma", "each", "nucleoplasm", "height"),
    [
        (8, 1, 2, 0, 50),
        (12, 0.8, 8, 30, 150),
        (12, 1.7, 3, 100, 200),
        (20, 1.3, 15, 10, 5000),
        (36, 3, 6, 30, 50),
    ],
)
def test_foci_are_counted_whatever_their_size_and_noise(rng, radius, sigma, each, nucleoplasm, height):
    labels, depth = draw_nuclei(rng, radius, side=4, pitch=3)
    spots, counts = draw_spots(rng, labels, depth, each, sigma)
    found = measure(labels, photograph(rng, 20 + nucleoplasm * blur(labels > 0) + height * spots))
    assert np.abs(found["foci_c1"].to_numpy() - counts).sum() <= 0.1 * counts.sum()
    assert found["foci_intensity_c1"].sum() == pytest.approx(height * spots.sum(), rel=0.35)


@pytest.mark.parametrize("radius", [5, 12, 25])
@pytest.mark.parametrize(("photons", "contrast"), [(0, 0), (40, 0), (5000, 0), (500, 0.12)])
def test_noise_chromatin_and_hot_pixels_are_no_foci(rng, radius, photons, contrast):
    labels, _ = draw_nuclei(rng, radius, side=5, pitch=3)
    image = photograph(rng, 5 + photons * blur(labels > 0) * draw_texture(rng, labels.shape, 1.5, contrast))
    image[::31, ::29] = 20_000 if contrast == 0 else image[::31, ::29]
    assert measure(labels, image)["foci_c1"].mean() < 0.1


@pytest.mark.parametrize("z_step_px", [1, 2, 5])
def test_a_focus_counts_once_however_many_planes_show_it(rng, z_step_px):
    z, y, x = np.ogrid[-25:26:z_step_px, -50:51, -50:51]
    distance = np.sqrt(z**2 + y**2 + x**2)
    centres = [(-10, 3, 3), (11, 3, 3), (1, -10, 0), (2, 8, -9)]
    spots = sum(np.exp(-((z - k) ** 2 / 18 + (y - j) ** 2 / 4 + (x - i) ** 2 / 4)) for k, j, i in centres)
    light = np.where(distance < 20, 60, 30 * (distance < 32)) + 200 * spots
    (found,) = measure(1 * (distance < 20), photograph(rng, 10 + light), z_step_px=z_step_px).to_dicts()
    assert found["foci_c1"] == 4
    assert found["integrated_intensity_c1"] == pytest.approx(light[distance < 20].sum(), rel=0.02)
    assert found["ring_net_intensity_c1"] == pytest.approx(30, rel=0.05)


def test_a_large_image_is_measured_alike_in_windows(rng, monkeypatch):
    labels, depth = draw_nuclei(rng, radius=6, side=14, pitch=5)
    image = np.where(labels, 100 + labels, 50 * (depth < 4)) + 10.0
    whole = measure(labels, image)
    monkeypatch.setattr(regions, "_WINDOW_VOXELS", 1)
    assert_frame_equal(measure(labels, image), whole, rel_tol=1e-3)


def test_missing_pixels_leave_only_their_own_nucleus_unmeasured(rng):
    labels, _ = draw_nuclei(rng, side=3)
    image = 10 + 100.0 * (labels > 0)
    image[:5], image[labels == 5] = np.nan, np.nan
    found = measure(labels, image)
    assert found["net_intensity_c1"].to_list() == pytest.approx([100] * 4 + [None] + [100] * 4)
    assert found["foci_c1"].to_list() == [0] * 4 + [None] + [0] * 4


def draw_plate(rng, fields, each, shading=0.0, positives=0.0):
    places, field = rng.uniform(-1, 1, (fields * each, 2)), np.arange(fields).repeat(each)
    gain = 1 / (1 + shading * ((places - [0.2, 0]) ** 2).sum(axis=1)) ** 2
    biology = rng.lognormal(0, 0.3, len(field)) * rng.lognormal(0, 0.2, fields)[field]
    biology *= np.where(rng.random(len(field)) < positives, 15, 1)
    return places, 100 * biology * gain, field, gain


@pytest.mark.parametrize(("fields", "each", "positives"), [(12, 200, 0), (24, 100, 0.4), (300, 8, 0)])
def test_shading_is_recovered(rng, fields, each, positives):
    *plate, gain = draw_plate(rng, fields, each, 0.12, positives)
    assert np.std(np.log(estimate_illumination(*plate) / gain)) < 0.25 * np.std(np.log(gain))


@pytest.mark.parametrize("seed", range(10))
def test_neither_chance_nor_a_few_lopsided_fields_make_shading(seed):
    places, intensities, field, _ = draw_plate(np.random.default_rng(seed), 16, 80)
    intensities *= np.where(field < seed % 5, np.exp(places[:, 0]), 1)
    assert set(estimate_illumination(places, intensities, field)) == {1}


def test_a_few_fields_give_no_estimate(rng):
    assert estimate_illumination(*draw_plate(rng, 8, 500, 0.12)[:3]) is None
    assert estimate_illumination(np.zeros((5, 2)), np.full(5, np.nan), np.arange(5)) is None
