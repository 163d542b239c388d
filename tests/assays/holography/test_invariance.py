"""The answer does not depend on a file's name, or on an offset, a gain, a blank border or a mirror."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

import zoo
from tests.holograms import OPTICS, hologram, mass_pg, sphere

pytestmark = pytest.mark.slow

SHAPE = (140, 230)


def draw_cells(seed):
    """Three whole cells, and one that the left edge cuts."""
    rng = np.random.default_rng(seed)
    places = np.array([(40, 60), (95, 120), (50, 185), (105, 4)]) + rng.uniform(-4, 4, (4, 2))
    return [sphere(SHAPE, tuple(place), rng.uniform(17, 23), rng.uniform(1.5, 3.5)) for place in places]


def draw_map(seed):
    rng = np.random.default_rng(seed)
    tilt = np.tensordot(rng.uniform(-0.02, 0.02, 2), np.indices(SHAPE), 1)
    return (sum(draw_cells(seed)) + tilt + rng.normal(0, 0.03, SHAPE)).astype(np.float32)


def draw_wrapped_map(seed):
    return np.angle(np.exp(1j * (draw_map(seed) + 2)))


def draw_hologram(seed):
    return hologram(sum(draw_cells(seed)), np.random.default_rng(seed).uniform(0.2, 0.3, 2), seed=seed)


def add_border(pixels, value, rng):
    widths = rng.integers(1, 30, (2, 2))
    return np.pad(pixels.astype(np.float32), widths, constant_values=value), widths[:, 0]


EVERY_KIND = pytest.mark.parametrize("draw", [draw_map, draw_wrapped_map, draw_hologram])
SEEDS = pytest.mark.parametrize("seed", range(2))


@EVERY_KIND
@SEEDS
def test_a_blank_border_only_shifts_the_cells(measure, draw, seed):
    rng, (plain, _) = np.random.default_rng(seed), measure(draw(seed))
    truth = sorted(map(mass_pg, draw_cells(seed)[:3]))
    assert sorted(plain.filter("kept")["dry_mass_pg"]) == pytest.approx(truth, rel=0.03)
    for value in (0, np.nan, 255):
        pixels, (top, left) = add_border(draw(seed), value, rng)
        views, folder = measure(pixels)
        assert views["reason"].to_list() == plain["reason"].to_list()
        for name, shift in {"dry_mass_pg": 0, "x_um": 0.2 * left, "y_um": 0.2 * top}.items():
            assert views[name].to_numpy() == pytest.approx(plain[name].to_numpy() + shift, rel=1e-4)
        phase, labels = (tifffile.imread(folder / kind / "in.tif") for kind in ("phase", "labels"))
        assert np.isnan(phase).sum() == pixels.size - np.prod(SHAPE)
        assert mass_pg(phase[labels > 0]) == pytest.approx(views["dry_mass_pg"].sum(), rel=0.01)


@EVERY_KIND
@SEEDS
def test_a_mirror_changes_no_mass(weigh, draw, seed):
    pixels = draw(seed)
    expected = pytest.approx(weigh(pixels), rel=0.005)
    assert weigh(pixels[::-1]) == expected
    assert weigh(pixels[:, ::-1]) == expected


@EVERY_KIND
@SEEDS
def test_an_offset_changes_no_mass(weigh, draw, seed):
    pixels = draw(seed).astype(np.float32)
    expected = pytest.approx(weigh(pixels), rel=1e-3)
    for offset in np.random.default_rng(seed).uniform([-500, 0.5], [-100, 20]):
        assert weigh(pixels + np.float32(offset)) == expected


@SEEDS
def test_a_holograms_gain_changes_no_mass(weigh, seed):
    pixels = draw_hologram(seed)
    expected = pytest.approx(weigh(pixels), rel=1e-3)
    for gain in (1 / 255, 2 * np.pi / np.ptp(pixels), 0.05, 0.2):
        assert weigh(pixels * np.float32(gain)) == expected
    assert weigh(pixels.astype(np.uint16) * 200 + 3000) == expected


def test_a_masked_crop_keeps_its_outline_with_an_offset_and_a_border(weigh):
    cell = sphere()
    for pixels in (cell + 1.5, np.pad(cell + 1.5, 5), np.pad(cell, 5, constant_values=np.nan)):
        assert weigh(pixels) == [pytest.approx(mass_pg(cell), rel=1e-4)]


def test_the_files_names_and_order_change_nothing(tmp_path):
    def analyze(names):
        (folder := tmp_path / names[0]).mkdir()
        paths = [folder / f"{name}.tif" for name in names]
        for path, pixels in zip(paths, (draw_map(0), draw_hologram(1), draw_wrapped_map(2)), strict=True):
            tifffile.imwrite(path, pixels)
        views = zoo.analyze("holography", sorted(paths), folder / "out", workers=1, **OPTICS).tables["views"]
        by_name = {Path(file).stem: rows for (file,), rows in views.group_by("file")}
        return [by_name[name].drop("file").rows() for name in names]

    assert analyze(["a", "b", "c"]) == analyze(["well 3", "well 1", "well 2"])
