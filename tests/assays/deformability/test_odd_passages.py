"""Cells that are squeezed, rest, or go another way."""

import cv2
import numpy as np
import polars as pl
import pytest
import tifffile

import zoo
from tests.channel import PIXEL_UM, Ellipse, film
from tests.io.test_video_timing import write_movie
from zoo.io.video.reading import open_video

pytestmark = pytest.mark.slow

Y_UM, X_UM = (np.indices((120, 640)) + 0.5) * PIXEL_UM - np.array([15.6, 0])[:, None, None]


def capsule(start_um, stop_um, radius_um):
    return np.hypot(X_UM - X_UM.clip(start_um, stop_um), Y_UM) < radius_um


def draw(masks, seed=0, half_width_um=13):
    """Bright, mottled cells with a dark rim, between two dark lines."""
    rng, frames = np.random.default_rng(seed), []
    channel = 120 - 50 * np.exp(-(((np.abs(Y_UM) - half_width_um - 0.6) / 0.6) ** 2))
    for mask in masks:
        body, halo = (cv2.GaussianBlur(mask.astype("f4"), (0, 0), blur) for blur in (1.2, 3.5))
        mottle = 1 + cv2.GaussianBlur(rng.normal(0, 1.5, mask.shape), (0, 0), 2.5)
        frames.append(channel + 60 * body * mottle - 30 * halo + rng.normal(0, 1.2, mask.shape))
    return np.uint8(frames)


def analyze(frames, folder):
    tifffile.imwrite(folder / "film.tif", frames, photometric="minisblack")
    return zoo.analyze("deformability", folder / "film.tif", folder / "out", pixel_size_um=PIXEL_UM)


@pytest.mark.parametrize(("bulb_um", "tongue_um", "length_um"), [(5.5, 2, 35), (0, 2.5, 50), (5, 1.8, 45)])
def test_a_cell_drawn_into_a_constriction_is_one_outline(tmp_path, bulb_um, tongue_um, length_um):
    masks = [capsule(x, x, bulb_um) | capsule(x, x + length_um, tongue_um) for x in range(10, 110, 12)]
    tables = analyze(draw([*masks, *[X_UM < 0] * 12], half_width_um=tongue_um), tmp_path).tables
    assert tables["tracks"]["frame"].to_list() == list(range(len(masks)))
    assert tables["cells"]["frames"].to_list() == [len(masks)]
    assert tables["cells"]["area_um2"][0] == pytest.approx(masks[0].sum() * PIXEL_UM**2, rel=0.2)


@pytest.mark.parametrize("gap_um", [1.5, 8])
def test_two_squeezed_cells_in_single_file_stay_apart(tmp_path, gap_um):
    masks = [
        capsule(x, x + 20, 2.5) | capsule(x + 25 + gap_um, x + 45 + gap_um, 2.5) for x in range(9, 99, 9)
    ]
    cells = analyze(draw([*masks, *[X_UM < 0] * 12], half_width_um=2.5), tmp_path).tables["cells"]
    assert cells["frames"].to_list() == [len(masks)] * 2


@pytest.mark.parametrize("count", [2, 4])
def test_a_chain_of_round_cells_stays_apart(tmp_path, count):
    masks = [
        np.any([capsule(x + 11 * at, x + 11 * at, 6) for at in range(count)], 0) for x in range(9, 99, 4)
    ]
    tracks = analyze(draw([*masks, *[X_UM < 0] * 25]), tmp_path).tables["tracks"]
    assert tracks.group_by("frame").len()["len"].to_list() == [count] * len(masks)


def test_real_red_cells_in_single_file_stay_apart(real_data, tmp_path):
    path = real_data / "deformability/rtdc_mit/cytoshot-test-data.rtdc"
    with open_video(path) as video:  # as bare frames, since a stored event may be a pair
        tifffile.imwrite(bare := tmp_path / "frames.tif", video.read(0, video.count))
    result = zoo.analyze("deformability", bare, tmp_path / "out", pixel_size_um=0.2645, events=True)
    cells = result.tables["cells"]
    assert cells["touches_other"].sum() >= 8
    assert cells["aspect_ratio"].max() < 6  # a pair has 7 or more


def test_the_real_squeezed_cell_is_one_outline(real_data, tmp_path):
    clip = real_data / "deformability/constriction_clips/590-610.avi"
    tables = zoo.analyze("deformability", clip, tmp_path, pixel_size_um=0.29).tables
    squeezed = tables["tracks"].filter(pl.col("x_um").is_between(230, 330))
    assert squeezed["frame"].to_list() == list(range(7, 14))
    assert tables["cells"].filter("kept")["cell_id"].to_list() == squeezed["cell_id"].unique().to_list()


def test_real_touching_cells_enter_the_constriction_in_their_order(real_data, tmp_path):
    clip = real_data / "deformability/constriction_clips/390-410.avi"
    tracks = zoo.analyze("deformability", clip, tmp_path, pixel_size_um=0.29).tables["tracks"]
    queues = tracks.filter(pl.col("frame") >= 6).sort("x_um").group_by("frame").agg("cell_id")
    assert queues["cell_id"].to_list() == [[1, 2]] * 9


@pytest.mark.parametrize(
    "places_um",
    [[None] * 8 + [10, 25, 40, 55] + [70] * 30, [70] * 30 + [85, 100, 115, 130, 145] + [None] * 7],
    ids=["arrives", "leaves"],
)
def test_a_resting_cell_is_no_background_and_leaves_no_ghost(tmp_path, places_um):
    masks = [X_UM < 0 if x is None else capsule(x, x, 6) for x in places_um]
    tracks = analyze(draw(masks), tmp_path).tables["tracks"]
    assert tracks["frame"].to_list() == [frame for frame, x in enumerate(places_um) if x]
    assert tracks["x_um"].to_list() == pytest.approx([x for x in places_um if x], abs=0.5)


@pytest.mark.parametrize(("hollow_um", "shift_um"), [(5.5, 2.5), (5, 3)])
def test_a_crescent_is_not_kept_as_a_disc(tmp_path, hollow_um, shift_um):
    masks = [capsule(x, x, 7) & ~capsule(x - shift_um, x - shift_um, hollow_um) for x in range(12, 150, 14)]
    cells = analyze(draw([*masks, *[X_UM < 0] * 8]), tmp_path).tables["cells"]
    assert cells.height
    assert not cells["kept"].any()


def test_a_flow_down_the_picture_gives_no_inverted_aspect_ratio(tmp_path):
    frames = draw([*(capsule(x, x + 4, 5) for x in range(10, 150, 5)), *[X_UM < 0] * 5])
    result = analyze(frames.swapaxes(1, 2), tmp_path)
    cells = result.tables["cells"]
    assert not cells["kept"].any()
    assert cells.sort("frames")["reason"][-1] == "does not move along the rows"
    assert any("turn the frames" in note for note in result.notes)


def test_frames_dropped_from_a_movie_leave_the_speed_as_it_is(tmp_path):
    numbers = [number for number in range(36) if number % 7 not in (3, 4)]
    frames = (film([Ellipse(0)], 36)[numbers] >> 4).astype("u1")
    path = write_movie(tmp_path / "a.avi", "rawvideo", numbers, frames=frames)
    cells = zoo.analyze("deformability", path, tmp_path / "out", pixel_size_um=PIXEL_UM).tables["cells"]
    assert cells["speed_um_per_frame"].to_list() == pytest.approx([7], rel=0.01)
