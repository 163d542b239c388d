import shutil
from pathlib import Path

import cv2
import numpy as np
import polars as pl
import pytest
import tifffile

import zoo
from tests.spheroids import well
from zoo.assays.spheroids.readers.names import identify_scan
from zoo.errors import UserError
from zoo.io.images import read_labels

DISC = (200, 150, 60)


@pytest.fixture
def analyze(tmp_path):
    def run(images, **settings):
        for name, image in images.items():
            (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            if name.endswith(".tif"):
                tifffile.imwrite(
                    tmp_path / "in" / name, image, imagej=True, metadata={"axes": "CYX"[-image.ndim :]}
                )
            else:
                cv2.imwrite(str(tmp_path / "in" / name), image)
        return zoo.analyze("spheroids", tmp_path / "in", tmp_path / "out", workers=1, **settings)

    return run


def dye(radius, seed=0):
    """A noisy background, the tissue's own glow, and a bright middle."""
    y, x = np.indices((300, 400))
    distance = np.hypot(x - DISC[0], y - DISC[1])
    glow = 12 + 10 * (distance < DISC[2]) + 110 * (distance < radius)
    return (glow + np.random.default_rng(seed).normal(0, 3, glow.shape)).clip(0).astype(np.uint8)


@pytest.mark.slow
def test_sizes_are_unmoved_by_clutter_scale_turning_and_bit_depth():
    model, rng = zoo.load("unet.spheroid"), np.random.default_rng(0)
    errors = []
    for seed in range(12):
        radius = rng.uniform(20, 100)
        picture = well([(*rng.normal((200, 150), 12), radius)], seed)
        views = (
            (picture, 1),
            (np.rot90(picture).astype(np.uint16) * 16 + 900, 1),
            (cv2.resize(picture, None, fx=3, fy=3), 9),
        )
        errors += [
            np.count_nonzero(model.predict(view)) / scale / (np.pi * radius**2) - 1 for view, scale in views
        ]
    assert np.abs(errors).mean() < 0.02
    assert np.abs(errors).max() < 0.08


@pytest.mark.parametrize(("ratio", "degrees"), [(2.6, 20), (3.2, 0), (4, 90), (4.5, 130)])
def test_a_long_spheroid_is_outlined_whole(ratio, degrees):
    rng = np.random.default_rng(degrees)
    inside = cv2.ellipse(np.zeros((300, 400), np.uint8), ((200, 150), (220, 220 / ratio), degrees), 1, -1)
    picture = cv2.GaussianBlur(180 - inside * rng.normal(90, 15, inside.shape), (0, 0), 1)
    labels = zoo.load("unet.spheroid").predict(rng.normal(picture, 3).astype(np.uint8))
    assert np.count_nonzero((labels == 1) != inside) < 0.06 * inside.sum()


def test_a_bright_spheroid_on_a_dark_field_keeps_its_size():
    model, rng = zoo.load("unet.spheroid"), np.random.default_rng(0)
    for radius in (40, 60, 80):
        inside = cv2.circle(np.zeros((300, 400)), DISC[:2], radius, 1, -1)
        picture = cv2.GaussianBlur(25 + inside * rng.normal(85, 50, inside.shape), (0, 0), 2)
        found = model.predict(rng.normal(picture, 2).astype(np.uint8))
        assert found.sum() == pytest.approx(inside.sum(), rel=0.05)


def test_empty_wells_stay_empty():
    model = zoo.load("unet.spheroid")
    assert not any(model.predict(well([], seed, clutter=seed % 3 == 0)).any() for seed in range(30))


@pytest.mark.slow
def test_odd_wells_are_flagged_and_a_bad_name_fails_alone(analyze):
    result = analyze(
        {
            "my_plate_2_B2_1_01d06h30m.jpg": well([DISC]),
            "my_plate_2_B3_1_01d06h30m.jpg": well([]),
            "my_plate_2_B4_1_01d06h30m.jpg": well([(140, 150, 45), (270, 130, 30)]),
            "my_plate_2_B10_1_01d06h30m.jpg": well([(25, 150, 50)], clutter=False),
            "holiday.jpg": well([DISC]),
        },
        pixel_size_um=2,
    )
    sizes = result.tables["sizes"]
    assert sizes.select("well", "hours", "flags", "kept").rows() == [
        ("B2", 30.5, None, True),
        ("B3", 30.5, "no spheroid", False),
        ("B4", 30.5, "several spheroids", True),
        ("B10", 30.5, "cut by the border", False),
    ]
    assert sizes["area_um2"][[0, 2]].to_list() == pytest.approx(
        [4 * np.pi * 60**2, 4 * np.pi * 45**2], rel=0.04
    )
    assert sizes["area_um2"][1] is None
    assert not sizes["hypoxic_area_um2"].count()
    (reason,) = result.failed.values()
    assert "holiday.jpg has no well or time" in reason
    assert "pattern=" in reason
    labels = read_labels(result.folder / "labels/my_plate_2_B2_1_01d06h30m.tif")
    assert np.array_equal(labels, zoo.load("unet.spheroid").predict(sizes["file"][0]))


@pytest.mark.parametrize(
    "files",
    [
        lambda name, grey, red: {f"{name}.jpg": np.dstack([grey, grey, cv2.add(grey, red)])},
        lambda name, grey, red: {f"{name}.tif": np.stack([red, grey]).astype(np.uint16) * 10},
        lambda name, grey, red: {f"Phase/{name}.png": grey, f"Red/{name}.png": red},
    ],
    ids=["overlay", "channel", "paired"],
)
@pytest.mark.slow
def test_hypoxia_is_measured_with_one_threshold_and_is_zero_without_dye(analyze, files):
    images = {}
    for day, radius in enumerate((0, 20, 40)):
        images |= files(f"p_A1_1_2025y05m1{day}d_18h00m", well([DISC], 1), dye(radius, day))
    sizes = analyze(images).tables["sizes"]
    assert sizes["hours"].to_list() == [0, 24, 48]
    assert sizes["area_px"].to_list() == pytest.approx([np.pi * 60**2] * 3, rel=0.04)
    assert sizes["hypoxic_area_px"].to_list() == pytest.approx([0, np.pi * 20**2, np.pi * 40**2], rel=0.08)
    assert sizes["hypoxia_threshold"].n_unique() == 1
    assert not sizes["area_um2"].count()


@pytest.mark.slow
def test_a_dye_that_lights_the_rims_never_reads_as_no_hypoxia(analyze):
    def plate(radii):
        return {
            f"p_A{number}_1_00d00h00m.tif": np.stack([dye(radius, number), well([DISC], 1)])
            for number, radius in enumerate(radii, 1)
        }

    result = analyze(plate([60] * 6))
    assert not result.tables["sizes"]["hypoxic_area_px"].count()
    assert any("hypoxia_threshold=" in note for note in result.notes)
    assert analyze(plate([0] + [60] * 5)).tables["sizes"]["hypoxic_area_px"].to_list() == pytest.approx(
        [0] + [np.pi * 60**2] * 5, rel=0.08
    )


def test_autofluorescence_that_follows_the_thickness_is_no_hypoxia(analyze):
    y, x = np.indices((300, 400))
    thickness = np.sqrt((1 - (np.hypot(x - DISC[0], y - DISC[1]) / (0.95 * DISC[2])) ** 2).clip(0))
    glow = np.random.default_rng(0).normal(12 + 20 * thickness, 3).clip(0).astype(np.uint8)
    sizes = analyze({"p_A1_1_00d00h00m.tif": np.stack([glow, well([DISC], 1)])}).tables["sizes"]
    assert sizes["hypoxic_area_px"][0] == 0


@pytest.mark.slow
def test_background_alone_is_zero_and_a_colour_camera_is_no_fluorescence(analyze):
    grey = well([DISC], 1)
    name = "p_A1_1_00d00h00m.png"
    assert (
        analyze({name: np.dstack([grey, grey, cv2.add(grey, dye(0))])}).tables["sizes"]["hypoxic_area_px"][0]
        == 0
    )
    for tint in ((0.6, 0.9, 1), (0.8, 0.8, 1), (1, 1, 1)):
        assert (
            analyze({name: (grey[..., None] * tint).astype(np.uint8)}).tables["sizes"]["hypoxic_area_px"][0]
            is None
        )


@pytest.mark.slow
def test_the_papers_threshold_counts_what_is_darker_than_its_region(analyze):
    picture = well([DISC])
    region = picture[75:225, 125:275]
    images = {"p_A1_1_00d00h00m.png": picture}
    given = analyze(images, preset="paper", point_px=[200, 150], region_px=150).tables["sizes"]
    assert given["area_px"][0] == np.count_nonzero(region < region.mean())
    assert analyze(images, preset="paper").tables["sizes"]["area_px"][0] == pytest.approx(
        given["area_px"][0], rel=0.02
    )


def test_two_images_of_one_scan_are_named_until_a_sheet_tells_them_apart(analyze, tmp_path):
    images = {f"{prefix}_B2_1_00d06h00m.png": well([DISC]) for prefix in ("first", "second")}
    with pytest.raises(UserError, match=r"first_B2.*second_B2.* both well B2 at 6 h.*pattern="):
        analyze(images)
    (tmp_path / "sheet.csv").write_text(
        "file,well,hours,drug,dose_nM\nsecond_B2_1_00d06h00m,C7,1.5,taxol,10\n"
    )
    sizes = analyze({}, samples=tmp_path / "sheet.csv").tables["sizes"]
    assert sizes.select("well", "hours", "treatment", "dose").rows() == [
        ("B2", 6, None, None),
        ("C7", 1.5, "taxol", 10),
    ]


@pytest.mark.parametrize(
    ("name", "pattern", "place"),
    [
        ("VID1_A1_B12_2_03d04h30m.tif", None, (None, "B12", 76.5)),
        ("B2_1_00d06h00m_phase.jpg", None, (None, "B2", 6)),
        ("3D_A549_B02_48hr.png", None, (None, "B02", 48)),
        ("Day 2.5/taxol_10uM_C3.tif", None, (None, "C3", 60)),
        ("D4/t90min.tif", None, (None, "D4", 1.5)),
        ("x/exp_C3_day2.5.png", "*_{well}_day{days}", (None, "C3", 60)),
        ("P1/D4/t12h.png", "{plate}/{well}/t{hours}h.png", ("P1", "D4", 12)),
        ("img-E5-090min.png", r"(?P<well>[A-H]\d+)-(?P<minutes>\d+)min", (None, "E5", 1.5)),
    ],
)
def test_names_give_well_and_time(name, pattern, place):
    assert identify_scan(Path(name), pattern, None, None)[:3] == place


@pytest.mark.parametrize("name", ["P1_B2_24h.tif", "B2_day3_6h.png", "3D_B2.png", "B2_003.tif"])
def test_a_name_that_can_be_read_in_two_ways_is_not_guessed(name):
    with pytest.raises(UserError, match="pattern="):
        identify_scan(Path(name), None, None, None)


@pytest.mark.slow
def test_a_simulated_plate_goes_from_images_to_ic50_and_trains_a_forecaster(cli):
    cli(
        "simulate",
        "spheroids",
        "-o",
        "plate",
        "replicates=1",
        "controls=5",
        "step_hours=24",
        "frame_shape=[144,192]",
        "pixel_size_um=10",
    )
    given = [
        "plate_map=plate/plate_map.csv",
        "truth=plate/truth.csv",
        "treated_at_hours=48",
        "pixel_size_um=10",
    ]
    assert "IC50 is" in cli("analyze", "spheroids", "plate", "-o", "out", "workers=1", *given).out
    assert 2 < pl.read_csv("out/dose_response.csv")["ic50"][0] < 4.5
    assert pl.read_csv("out/agreement.csv")["error_percent"].abs().median() < 3
    flagged, _, strips = Path("out/report.html").read_text("utf-8").partition("<h2>Outlines")
    assert strips.count("data:image/jpeg") == 11
    assert flagged.count("data:image/jpeg") <= 0.05 * len(pl.read_csv("out/sizes.csv"))

    cli(
        "train",
        "experiment=growth_cnn",
        "data.path=out",
        "trainer.max_epochs=1",
        "data.early_points=3",
        "split.test=0",
        "-o",
        "own",
    )
    assert set(pl.read_csv("own/splits.csv")["sample"]) == {"A1", "A2", "A3", "A4", "A5"}
    cli("analyze", "spheroids", "plate", "-o", "out", "forecaster=own", *given)
    assert pl.read_csv("out/forecast.csv")["hypoxic_upper_um2"].count() == 5 * 11


@pytest.mark.slow
def test_fine_tuning_under_the_plain_experiment_stays_a_spheroid_network(tmp_path):
    for kind in ("images", "masks"):
        (tmp_path / "own" / kind).mkdir(parents=True)
    for seed in range(3):
        cv2.imwrite(str(tmp_path / f"own/images/{seed}.png"), well([DISC], seed))
        cv2.imwrite(
            str(tmp_path / f"own/masks/{seed}.png"),
            cv2.circle(np.zeros((300, 400), np.uint8), DISC[:2], 60, 255, -1),
        )
    settings = {
        "init": "unet.spheroid",
        "data.path": tmp_path / "own",
        "trainer.max_epochs": 1,
        "data.steps_per_epoch": 2,
    }
    result = zoo.train("unet", settings | {"optimizer.lr": 1e-4}, tmp_path / "tuned")
    assert result.metrics["dice"] > 0.95
    assert type(zoo.load(result.checkpoint)) is type(zoo.load("unet.spheroid"))


@pytest.mark.slow
def test_real_spheroids_in_droplets(real_data, tmp_path):
    for number in (1, 11, 13, 15, 17):
        shutil.copy(real_data / f"spheroids/unlabelled/image_{number}.tiff", tmp_path)
    sizes = zoo.analyze("spheroids", tmp_path, tmp_path / "out", pattern="image_{well}", workers=1).tables[
        "sizes"
    ]
    assert sizes["spheroids"].to_list() == [1] * 5
    assert sizes["area_px"].is_between(800, 1700).all()


def test_a_smooth_bright_spheroid_is_no_empty_well():
    inside = cv2.circle(np.zeros((300, 400)), DISC[:2], 55, 1, -1)
    picture = np.random.default_rng(0).normal(cv2.GaussianBlur(20 + 150 * inside, (0, 0), 1.5), 2)
    found = zoo.load("unet.spheroid").predict(picture.astype(np.uint8))
    assert found.sum() == pytest.approx(inside.sum(), rel=0.05)


@pytest.mark.slow
def test_an_instrument_s_channels_are_joined(analyze, tmp_path):
    channels = {"ch1": well([DISC], clutter=False), "ch2": dye(30)}
    name = "{}/Images/r02c03f01p01-{}sk1fk1fl1.tif".format
    images = {name(scan, label): image for scan in ("Day 2", "again") for label, image in channels.items()}
    result = analyze(images, fluorescence="ch2")
    (row,) = result.tables["sizes"].rows(named=True)
    assert (row["well"], row["hours"]) == ("B3", 48)
    assert row["hypoxic_area_px"] == pytest.approx(np.pi * 30**2, rel=0.15)
    assert list(map(Path, result.failed)) == [tmp_path / "in" / name("again", "ch1")]
