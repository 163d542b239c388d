"""Blank corners, wrapped maps, crowded fields and cells of odd shapes give the right mass, or none."""

import cv2
import numpy as np
import pytest
import tifffile

from tests.holograms import hologram, mass_pg, sphere
from zoo import UserError
from zoo.processing.phase.maps import segment_crop


def add_noise(phase, sd_rad=0.02, seed=0):
    return (phase + np.random.default_rng(seed).normal(0, sd_rad, phase.shape)).astype(np.float32)


def wrap(phase):
    return np.angle(np.exp(1j * phase)).astype(np.float32)


def about(*cells, rel=0.03, **optics):
    return pytest.approx(sorted(mass_pg(cell, **optics) for cell in cells), rel=rel)


@pytest.mark.parametrize("blank", [0, np.nan])
@pytest.mark.parametrize("shape", ["disc", "rotated", "tile missing"])
@pytest.mark.parametrize("record", [lambda phase: add_noise(phase + 2), hologram], ids=["map", "hologram"])
@pytest.mark.slow
def test_blank_corners_are_no_background_and_a_cell_that_they_cut_is_dropped(weigh, record, shape, blank):
    cells = [sphere((220, 220), place, 20, 3) for place in ((80, 130), (140, 90))]
    y, x = np.indices((220, 220)) - 110
    inside, cut_at = {
        "disc": (np.hypot(y, x) < 105, (36, 36)),
        "rotated": (np.maximum(abs(y + 0.3 * x), abs(x - 0.3 * y)) < 85, (50, 42)),
        "tile missing": ((y > -50) | (x > -50), (55, 35)),
    }[shape]
    pixels = np.where(inside, record(sum(cells) + sphere((220, 220), cut_at, 20, 3)), np.float32(blank))
    assert weigh(pixels) == about(*cells)


@pytest.mark.parametrize("record", [lambda phase: add_noise(phase + 2), hologram], ids=["map", "hologram"])
def test_each_frame_of_a_registered_series_has_its_own_border(weigh, record):
    frames = np.array([record(sphere())] * 3)
    frames[1, :9], frames[2, :, -20:] = 0, 0
    assert weigh(frames) == about(*[sphere()] * 3)


@pytest.mark.slow
def test_a_real_field_keeps_its_cells_inside_a_border(weigh, real_data):
    field = tifffile.imread(real_data / "holography/a2780_fields/images/A2780_006.tif")
    optics = {"pixel_size_um": 0.6267, "wavelength_nm": 650}
    assert len(masses := weigh(field, **optics)) == 8
    assert weigh(np.pad(field, 4), **optics) == masses


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.slow
def test_a_wrapped_cell_is_dropped_only_if_it_is_steep_and_else_has_its_mass(measure, seed):
    rng = np.random.default_rng(seed)
    cell = sphere((72, 72), tuple(rng.uniform(35, 37, 2)), rng.uniform(12, 20), peak_rad=4 + seed)
    views, _ = measure(wrap(add_noise(cell) + rng.uniform(0, 6)), pixel_size_um=0.4, segmenter="threshold")
    (view,) = views.iter_rows(named=True)
    if view["kept"]:
        assert [view["dry_mass_pg"]] == about(cell, pixel_size_um=0.4)
    else:
        assert view["reason"] == "too steep"
        assert np.abs(np.diff(cell)).max() > np.pi


@pytest.mark.parametrize("sd_rad", [0.02, 0.1, 0.25])
@pytest.mark.parametrize("slope", [0, 0.12, 0.6])
@pytest.mark.slow
def test_noise_or_a_tilt_added_after_wrapping_does_not_hide_it(weigh, sd_rad, slope):
    cell, (y, x) = sphere(peak_rad=5), np.indices(sphere().shape)
    assert weigh(add_noise(wrap(cell + slope * x) + 0.01 * y, sd_rad)) == about(cell)


def test_a_crop_for_training_is_unwrapped_and_loses_its_border():
    cell, steep = sphere(peak_rad=7), sphere(radius_px=13, peak_rad=16)
    for crop in (wrap(cell), wrap(add_noise(cell)), np.pad(add_noise(cell + 1), 4)):
        phase, mask = segment_crop(crop)
        assert [mass_pg(phase[mask])] == about(cell)
    assert segment_crop(wrap(add_noise(steep))) is None


def test_the_high_edge_of_a_cell_cut_from_a_clump_is_no_wrap(weigh):
    half = sphere(peak_rad=6.3)
    half[:, 88:] = 0
    assert weigh(half) == about(half, rel=1e-4)


def pack_cells(radius_px):
    """Hexagonally, on a curved background."""
    rows = enumerate(range(0, 220, 28))
    places = [(y, x + 16 * (row % 2)) for row, y in rows for x in range(0, 224, 32)]
    cells = [sphere((192, 192), place, radius_px, 2.5) for place in places]
    y, x = np.indices((192, 192)) / 192
    return np.max(cells, axis=0), 1 + x + 2 * y**2


@pytest.mark.parametrize("radius_px", [13, 15])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.slow
def test_the_gaps_of_a_crowded_field_give_its_background(weigh, radius_px, sign):
    cells, background = pack_cells(radius_px)
    masses = weigh(add_noise(sign * cells + background), pixel_size_um=0.6)
    assert len(masses) > 25
    assert masses == about(*[sphere(radius_px=radius_px, peak_rad=2.5)] * len(masses), pixel_size_um=0.6)


def test_a_confluent_field_is_refused_unless_it_is_said_to_be_flat(weigh):
    cells = add_noise(pack_cells(19)[0])
    with pytest.raises(UserError, match=r"no clear background.*flatten=false"):
        weigh(cells, pixel_size_um=0.6)
    share = cells[:168].sum() * 28 * 32 / cells[:168].size
    masses = weigh(cells, pixel_size_um=0.6, flatten=False)
    assert [np.median(masses)] == about(share, pixel_size_um=0.6, rel=0.05)


@pytest.mark.parametrize("sheet_rad", [0.15, 0.35])
def test_a_wide_thin_lamella_is_weighed_with_its_cell(weigh, sheet_rad):
    cell = sphere((260, 260), radius_px=24) + sheet_rad * (sphere((260, 260), radius_px=70) > 0)
    assert weigh(add_noise(cell, 0.015)) == about(cell)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_no_part_of_a_giant_cell_among_small_ones_is_kept_as_a_cell(weigh, seed):
    shape = (420, 420)
    small = [sphere(shape, (y, 30 + 35 * (y % 2)), 13, 2.5) for y in range(30, 400, 45)]
    spindle = np.zeros(shape, np.float32)
    cv2.ellipse(spindle, (260, 290), (230, 42), 100 + 10 * seed, 0, 360, 1, cv2.FILLED)
    texture = 12 * cv2.GaussianBlur(add_noise(0 * spindle, 1, seed), (0, 0), 5)
    giant = cv2.GaussianBlur(spindle, (0, 0), 8) * (2 + 0.4 * texture)
    assert weigh(add_noise(sum(small) + giant), pixel_size_um=0.3) == about(*small, pixel_size_um=0.3)


def test_a_cameras_pixel_size_gives_no_cell(measure):
    views, _ = measure(add_noise(sphere()), pixel_size_um=3.45)
    assert views["reason"].to_list() == ["too large"]


@pytest.mark.parametrize(("length_px", "bend"), [(110, 0), (150, 0), (130, 0.003)])
@pytest.mark.slow
def test_a_long_flat_cell_is_one_cell_and_a_row_of_round_ones_is_not(weigh, length_px, bend):
    shape = (340, 200)
    y, x = np.indices(shape) - np.reshape([170, 120], (2, 1, 1))
    inside = np.hypot(y / length_px, (x - bend * y**2) / 14) < 1
    texture = 2 * cv2.GaussianBlur(add_noise(np.zeros(shape), 1, seed=1), (0, 0), 5)
    spindle = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), 4) * (1 + texture)
    row = [sphere(shape, (top, 40), 16, 2.5) for top in range(60, 280, 31)]
    masses = weigh(add_noise(np.max(row, axis=0) + spindle), pixel_size_um=0.4)
    assert masses == about(*row, spindle, pixel_size_um=0.4, rel=0.05)


@pytest.mark.parametrize("peak_rad", [30, 33, 36])
def test_a_wrapped_cell_with_a_gentle_foot_and_an_aliased_flank_is_dropped(measure, peak_rad):
    y, x = np.indices((96, 96)) - 47.7
    cell = add_noise(peak_rad * np.exp(-(y**2 + x**2) / 45))
    assert measure(cell, pixel_size_um=0.4)[0]["kept"].to_list() == [True]
    assert measure(wrap(cell), pixel_size_um=0.4)[0]["reason"].to_list() == ["too steep"]


def test_the_blank_seams_of_a_montage_are_no_phase(weigh):
    montage = np.tile(np.pad(add_noise(sphere() + 1.5), ((0, 10), (0, 10))), (2, 2))
    assert weigh(montage) == about(*[sphere()] * 4)


def test_a_map_stretched_from_0_to_1_needs_its_scale(weigh):
    phase = add_noise(sphere())
    stretched = (phase - phase.min()) / np.ptp(phase)
    with pytest.raises(UserError, match="phase_scale_rad"):
        weigh(stretched)
    assert weigh(stretched, phase_scale_rad=float(np.ptp(phase))) == about(sphere())


def test_hot_pixels_and_a_ragged_mask_are_no_unwrapping_error(weigh):
    hot, ragged = add_noise(sphere()), sphere()
    hot[60:100:8, 70:110:8] += 3
    assert weigh(hot) == about(sphere())
    ragged[::2, 88:] = 0
    assert weigh(ragged) == about(ragged)
