"""What must not change a count, and the images that must not get one."""

import cv2
import numpy as np
import polars as pl
import pytest
import tifffile

import zoo
from tests.outlines import ellipses, stained
from zoo.assays.nuclei.simulator import NucleiSimulation, simulate_stack
from zoo.errors import UserError
from zoo.stats.instance_metrics import Matching

pytestmark = pytest.mark.slow

CHANGES = {
    "offset": lambda image, rng: image + int(rng.integers(1, 20_000)),
    "gain": lambda image, rng: image * np.float32(rng.uniform(0.001, 30)),
    "mirrored": lambda image, rng: np.flip(image, rng.choice([-1, -2])),
    "inverted": lambda image, rng: ~image,
    "zero_border": lambda image, rng: pad(image + 1500, rng, 0),
    "white_border": lambda image, rng: pad(image, rng, 65_535),
    "nan_border": lambda image, rng: pad(image.astype(np.float32), rng, np.nan),
}


def pad(image, rng, value):
    widths = [(0, 0)] * (image.ndim - 2) + rng.integers(1, 90, (2, 2)).tolist()
    return np.pad(image, widths, constant_values=value)


def analyze(folder, images, **settings):
    (folder / "in").mkdir()
    for name, image in images.items():
        axes = {"axes": "ZYX"[-image.ndim :]}
        tifffile.imwrite(folder / "in" / f"{name}.tif", image, imagej=True, metadata=axes)
    tables = zoo.analyze("nuclei", folder / "in", folder / "out", workers=1, **settings).tables
    stem = pl.col("file").str.extract(r"(\w+)\.tif")
    return {name: table.with_columns(stem) for name, table in tables.items()}


@pytest.mark.parametrize(("seed", "planes"), [(0, 1), (1, 1), (2, 6)])
def test_nuclei_survive_offset_gain_border_mirror_and_renaming(tmp_path, seed, planes):
    rng = np.random.default_rng(seed)
    image = simulate_stack(NucleiSimulation(nuclei=40, planes=planes, frame_shape=(160, 200)), rng)[0]
    image = image.squeeze().astype(np.uint16)
    images = {"plain": image, "a_copy": image} | {
        name: change(image, rng) for name, change in CHANGES.items()
    }
    nuclei = analyze(tmp_path, images)["nuclei"].filter("kept")
    found = nuclei.group_by("file").agg(pl.len(), pl.sum("touches_border"), pl.sum("area_px"))
    (_, count, on_border, area), *_ = found.filter(file="plain").rows()
    assert count > 8
    assert {name: (n, cut) for name, n, cut, _ in found.rows()} == dict.fromkeys(images, (count, on_border))
    assert found["area_px"].to_list() == pytest.approx([area] * len(images), rel=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_glare_and_blank_corners_do_not_hide_nuclei(seed):
    rng, labels = np.random.default_rng(seed), ellipses(seed, (256, 256), tries=60)
    labels[-40:, -90:] = labels[:50, :50] = 0
    image, count = stained(labels, seed) + 3000, len(np.unique(labels)) - 1
    y, x = np.indices(image.shape)
    spoilt = {
        "hot pixels": np.where(rng.random(image.shape) < 0.004, 65_535, image),
        "scale bar": cv2.rectangle(image.copy(), (180, 232), (245, 239), 65_535, -1),
        "dust": image + 50_000 * np.exp(-((y - 22) ** 2 + (x - 22) ** 2) / 60),
        "corner": image * (y + x > 48),
    }
    model = zoo.load("unet.nuclei")
    found = Matching.of(labels, model.predict(image)).hits()
    assert found >= 0.9 * count
    for name, picture in spoilt.items():
        assert Matching.of(labels, model.predict(picture)).hits() >= found - 1, name


def test_small_cells_beside_large_ones_are_no_specks(tmp_path):
    z, y, x = np.indices((30, 120, 260))
    cells = [(20, 30 + 65 * n, 14) for n in range(4)] + [(55, 30 + 65 * n, 14) for n in range(4)]
    cells += [(100, 20 + 40 * n, 5) for n in range(6)]
    inside = sum((z - 15) ** 2 + (y - row) ** 2 + (x - column) ** 2 < r**2 for row, column, r in cells)
    tables = analyze(tmp_path, {"two_types": (200 * inside).astype(np.uint8)}, segmenter="threshold")
    assert tables["counts"]["count"].to_list() == [14]


def test_a_stain_of_fibres_gets_no_count_unless_its_channel_is_named(tmp_path):
    rng, labels = np.random.default_rng(0), ellipses(0, (200, 200), tries=6)
    image = stained(labels)
    for ends in rng.integers(0, 200, (40, 2, 2)).tolist():
        cv2.line(image, *ends, 1100, 3)
    tifffile.imwrite(
        path := tmp_path / "a.tif", np.stack([image, stained(labels)]), imagej=True, metadata={"axes": "TYX"}
    )
    counts = zoo.analyze("nuclei", path, tmp_path / "out").tables["counts"]
    assert counts["count"].to_list() == [None, labels.max()]
    assert "nuclear stain" in counts["reason"][0]
    assert zoo.analyze("nuclei", path, tmp_path / "named", channel=1).summary["count"][0] > 0


@pytest.mark.parametrize("name", ["Phalloidin", "Bright Field", "FITC BP", "Alexa Fluor 568"])
def test_a_lone_channel_of_another_dye_is_asked_about(tmp_path, name):
    path = tmp_path / "a.ome.tif"
    tifffile.imwrite(path, stained(ellipses(0)), metadata={"Channel": {"Name": name}})
    with pytest.raises(UserError, match="channel="):
        zoo.analyze("nuclei", path, tmp_path / "out")
    assert zoo.analyze("nuclei", path, tmp_path / "out", channel=1).summary["count"][0] > 0


def test_a_time_lapse_without_axes_is_not_taken_for_a_stack(tmp_path):
    labels = ellipses(0, tries=10)
    tifffile.imwrite(path := tmp_path / "a.tif", np.stack([np.roll(stained(labels), t, 1) for t in range(6)]))
    with pytest.raises(UserError, match="axes=TYX"):
        zoo.analyze("nuclei", path, tmp_path / "out")
    assert zoo.analyze("nuclei", path, tmp_path / "out", axes="TYX").summary.height == 6


def test_a_threshold_finds_nothing_in_noise(tmp_path):
    noise = np.random.default_rng(0).poisson(100, (200, 200)).astype(np.uint16)
    assert analyze(tmp_path, {"noise": noise}, segmenter="threshold")["counts"]["count"].to_list() == [0]


@pytest.mark.parametrize("seed", range(2))
def test_a_noisy_or_slanted_dark_border_hides_no_nuclei(tmp_path, seed):
    rng, labels = np.random.default_rng(seed), np.pad(ellipses(seed, (130, 130), tries=30), 35)
    image = stained(labels, seed) + 3000
    noisy = rng.normal(100, 2, (260, 230)).astype(np.uint16)
    noisy[30:230, 30:] = image
    turned = cv2.warpAffine(image, cv2.getRotationMatrix2D((100, 100), rng.uniform(3, 30), 1), image.shape)
    counts = analyze(tmp_path, {"plain": image, "noisy": noisy, "turned": turned})["counts"]["count"]
    assert counts.to_list() == pytest.approx([labels.max()] * 3, abs=1)
