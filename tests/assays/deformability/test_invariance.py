"""What says nothing of the cells does not change the answer."""

import numpy as np
import polars as pl
import pytest
import tifffile

import zoo
from tests.channel import PIXEL_UM, Ellipse, film
from zoo.io.video.reading import open_video

pytestmark = pytest.mark.slow

CHANGES = {
    "left_right": lambda frames, rng: frames[:, :, ::-1],
    "up_down": lambda frames, rng: frames[:, ::-1],
    "half_turn": lambda frames, rng: frames[:, ::-1, ::-1],
    "offset": lambda frames, rng: frames.astype("u2") + np.uint16(rng.integers(20_000, 60_000)),
    "negative_offset": lambda frames, rng: frames.astype("f4") - np.float32(frames.mean()),
    "gain": lambda frames, rng: frames.astype("f4") * np.float32(10 ** rng.uniform(-6, 3)),
    "black_border": lambda frames, rng: add_border(frames, rng, 0),
    "white_border": lambda frames, rng: add_border(frames, rng, np.iinfo(frames.dtype).max),
    "nan_border": lambda frames, rng: add_border(frames.astype("f4"), rng, np.nan),
}
MIRRORS = ("left_right", "up_down", "half_turn")


def add_border(frames, rng, value):
    return np.pad(frames, [(0, 0), *rng.integers(1, 30, (2, 2))], constant_values=value)


def analyze_films(films, folder, **settings):
    """Each film's own rows of each table."""
    for name, frames in films.items():
        tifffile.imwrite(folder / f"{name}.tif", frames, photometric="minisblack")
    paths = [folder / f"{name}.tif" for name in films]
    tables = zoo.analyze("deformability", paths, folder / "out", workers=1, **settings).tables
    return {
        path.stem: {name: table.filter(file=str(path)).drop("file") for name, table in tables.items()}
        for path in paths
    }


@pytest.fixture(
    scope="module",
)
def changed(tmp_path_factory):
    """Faint cells, in frames whose odd size leaves a row and a column out of the bins."""
    rng = np.random.default_rng(0)
    cells = [Ellipse(start, *rng.uniform([5, 1.1, -3], [7, 1.6, 3]), step_um=9) for start in (0, 5)]
    frames = film(cells, 33, body=-0.12)[:, 1:, 1:]
    films = {"plain": frames} | {name: change(frames, rng) for name, change in CHANGES.items()}
    return films, analyze_films(films, tmp_path_factory.mktemp("changed"), pixel_size_um=PIXEL_UM)


@pytest.mark.parametrize("change", CHANGES)
def test_cells_are_the_same(changed, change):
    plain, other = changed[1]["plain"], changed[1][change]
    assert plain["cells"]["kept"].to_list() == other["cells"]["kept"].to_list() == [True, True]
    assert other["tracks"]["frame"].equals(plain["tracks"]["frame"])
    side = -1 if change in ("up_down", "half_turn") else 1
    tracks = other["tracks"].with_columns(pl.col("y_um") * side)
    for name, error in {"aspect_ratio": 0.01, "deformability": 0.002, "x_um": 0.05, "y_um": 0.05}.items():
        assert tracks[name].to_numpy() == pytest.approx(plain["tracks"][name].to_numpy(), abs=error)
    for name in ("radius_um", "ar_r1", "ar_r3", "speed_um_per_frame"):
        assert other["cells"][name].to_numpy() == pytest.approx(plain["cells"][name].to_numpy(), rel=0.005)


def test_names_and_order_of_files_do_not_matter(changed, tmp_path):
    films, before = changed
    names = {"z 9": "gain", "a_control": "plain"}
    after = analyze_films({new: films[old] for new, old in names.items()}, tmp_path, pixel_size_um=PIXEL_UM)
    for new, old in names.items():
        assert all(table.equals(before[old][name]) for name, table in after[new].items())


@pytest.mark.parametrize("change", CHANGES)
def test_a_lone_frame_gives_the_same_labels(change):
    frame, model = film([Ellipse(0), Ellipse(6, 5, y_um=3)], 17)[-1:, 1:, 1:], zoo.load("unet.channel")
    plain = model.predict(frame[0]) > 0
    found = model.predict(CHANGES[change](frame, np.random.default_rng(0))[0]) > 0
    assert plain.sum() > 2500
    assert found.sum() == pytest.approx(plain.sum(), rel=0.01)
    if change in MIRRORS:
        assert np.array_equal(found, CHANGES[change](plain[None], None)[0])


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("constriction_clips/390-410.avi", {"pixel_size_um": 0.29}),
        ("rtdc_mit/cytoshot-test-data.rtdc", {"pixel_size_um": 0.2645, "events": True}),
    ],
)
def test_mirrored_real_cells_keep_their_aspect_ratio(real_data, tmp_path, name, settings):
    with open_video(real_data / "deformability" / name) as video:
        frames = video.read(0, video.count)
    frames = frames[:, 401:700] if frames.shape[1] > 700 else frames
    films = {"plain": frames} | {change: CHANGES[change](frames, None) for change in MIRRORS}
    found = analyze_films(films, tmp_path, **settings)
    plain, *others = (one["tracks"].sort("frame", "area_um2")["aspect_ratio"] for one in found.values())
    assert len(plain) > 15
    for other in others:
        assert other.to_numpy() == pytest.approx(plain.to_numpy(), abs=0.001)
